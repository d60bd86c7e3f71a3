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
