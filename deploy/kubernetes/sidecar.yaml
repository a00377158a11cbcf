# A gateway beside each pod of an application, which calls it on loopback. It needs Kubernetes 1.29 or later, and a
# Secret `recloser` with the key `admin-token`. A StatefulSet gives each pod's backlog to the pod that replaces it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-recloser
data:
  recloser.yaml: |
    listen: 127.0.0.1:8080
    admin: 0.0.0.0:9090
    backlogStore: sqlite:/var/lib/recloser/backlog.db
    # A sidecar gets SIGTERM only after the application has ended, so nobody is still sending.
    shutdown: { delay: 0 }
    services:
      orders:
        url: http://orders:4000
    routes:
      - path: /
        service: orders
        backlog: true
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  clusterIP: None
  selector: { app: shop }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shop
spec:
  serviceName: shop
  replicas: 2
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
    spec:
      # The application's usual 30 s, and then 25 s for the gateway.
      terminationGracePeriodSeconds: 55
      securityContext:
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
      initContainers:
        - name: recloser
          image: registry.example.com/recloser:latest
          # This makes it a sidecar, which starts before the application and stops after it.
          restartPolicy: Always
          env:
            - name: RECLOSER_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: { name: recloser, key: admin-token }
          ports:
            - { name: admin, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: config, mountPath: /etc/recloser, readOnly: true }
            - { name: backlog, mountPath: /var/lib/recloser }
      containers:
        - name: shop
          image: registry.example.com/shop:latest
          env:
            - { name: ORDERS_URL, value: "http://127.0.0.1:8080" }
      volumes:
        - name: config
          configMap: { name: shop-recloser }
  volumeClaimTemplates:
    - metadata:
        name: backlog
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
