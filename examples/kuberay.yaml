# Once the cluster is up:
#   head=$(kubectl get pod -l ray.io/cluster=cladist,ray.io/node-type=head -o jsonpath='{.items[0].metadata.name}')
#   kubectl cp my-task "$head":/data/my-task
#   kubectl exec -it "$head" -- ae run /data/my-task --ray auto --workers 160
apiVersion: ray.io/v1
kind: RayCluster
metadata: { name: cladist }
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    rayStartParams: { num-cpus: "0" }   # no evaluations beside the engine
    template:
      spec:
        containers:
          - name: head
            image: IMAGE
            env: [{ name: CLADIST_HOME, value: /data }]
            volumeMounts: [{ name: data, mountPath: /data }]
            resources: { limits: { cpu: 2, memory: 8Gi } }
        volumes: [{ name: data, persistentVolumeClaim: { claimName: cladist } }]
  workerGroupSpecs:
    - groupName: evaluators
      minReplicas: 1
      maxReplicas: 20
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: IMAGE
              resources: { limits: { cpu: 8, memory: 32Gi } }
