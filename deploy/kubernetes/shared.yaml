# Gateways that many clients share. Their circuits and backlogs are in PostgreSQL, so any pod can be replaced or removed.
# They need a Secret `recloser` with the keys `admin-token` and `database-url`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: recloser
data:
  recloser.yaml: |
    listen: 0.0.0.0:8080
    admin: 0.0.0.0:9090
    store: ${DATABASE_URL}
    backlogStore: ${DATABASE_URL}
    services:
      orders:
        url: http://orders:4000
    routes:
      - path: /
        service: orders
        backlog: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: recloser
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: recloser }
  template:
    metadata:
      labels: { app: recloser }
    spec:
      # Keep it 10 s above the sum of shutdown.delay and shutdown.timeout, which are 5 s and 15 s here.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      containers:
        - name: recloser
          image: registry.example.com/recloser:latest
          env:
            - name: RECLOSER_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: { name: recloser, key: admin-token }
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: { name: recloser, key: database-url }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: admin, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: config, mountPath: /etc/recloser, readOnly: true }
      volumes:
        - name: config
          configMap: { name: recloser }
---
apiVersion: v1
kind: Service
metadata:
  name: recloser
spec:
  selector: { app: recloser }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: recloser
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: recloser }
