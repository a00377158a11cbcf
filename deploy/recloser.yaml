# A config for the Dockerfile and the systemd unit. Both read it from /etc/recloser/recloser.yaml.
listen: 0.0.0.0:8080
admin: 127.0.0.1:9090
# The image's volume, and the unit's state directory.
backlogStore: sqlite:/var/lib/recloser/backlog.db
services:
  orders:
    url: http://orders.internal:4000
routes:
  - path: /
    service: orders
    backlog: true
