# Nodes for a backend's matches, under Agones. Push your image, name it below, and then:
#     kubectl create secret generic tickwire --from-literal nats=tls://USER:PASSWORD@HOST
#     kubectl apply -f deploy/fleet.yaml
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: tickwire
spec:
  replicas: 2
  template:
    spec:
      ports:
        - name: game
          portPolicy: Dynamic
          containerPort: 7777
          protocol: TCPUDP
      health:
        initialDelaySeconds: 30
        periodSeconds: 5
        failureThreshold: 3
      template:
        spec:
          terminationGracePeriodSeconds: 900 # for its matches to finish
          containers:
            - name: node
              image: tickwire
              args: [node, "tickwire.demos.saucers.ranked:Ranked", --public, --workers, "2"]
              env:
                - name: TICKWIRE_NATS
                  valueFrom:
                    secretKeyRef: { name: tickwire, key: nats }
              resources:
                requests: { cpu: "3", memory: 512Mi }
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: tickwire
spec:
  fleetName: tickwire
  policy:
    type: Buffer
    buffer: { bufferSize: 2, minReplicas: 2, maxReplicas: 20 }
