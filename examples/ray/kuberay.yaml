# kubectl create secret generic llamarunner --from-file=keys
# kubectl apply -f examples/ray/kuberay.yaml
# The API is then at http://llamarunner-serve-svc:8000.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: llamarunner
spec:
  serveConfigV2: |
    applications:
      - name: llm
        import_path: llamarunner.integrations.ray:build_app
        args:
          model: HuggingFaceTB/SmolLM2-360M-Instruct
          replicas: 2
          max_replicas: 8
          cpus: 4
          api_key_file: /etc/llamarunner/keys
          defaults: { max_tokens: 1024 }
        deployments:
          - name: Gateway
            autoscaling_config: { min_replicas: 2, max_replicas: 8, target_ongoing_requests: 12 }
            max_replicas_per_node: 1
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions: { mode: token }
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # keeps models off the head
      template:
        spec:
          containers:
            - name: ray
              image: &image registry.example.com/llamarunner-ray:latest # from the Dockerfile here
              env: &env
                - { name: RAY_USAGE_STATS_ENABLED, value: "0" }
              resources:
                limits: { cpu: "2", memory: 4Gi }
              ports:
                - { name: gcs-server, containerPort: 6379 }
                - { name: dashboard, containerPort: 8265 }
                - { name: metrics, containerPort: 8080 }
                - { name: serve, containerPort: 8000 }
              volumeMounts: &mounts
                - { name: keys, mountPath: /etc/llamarunner, readOnly: true }
          volumes: &volumes
            - { name: keys, secret: { secretName: llamarunner } }
    workerGroupSpecs:
      - groupName: models
        replicas: 2
        minReplicas: 2
        maxReplicas: 8
        rayStartParams:
          num-cpus: "4" # one replica; the pod's fifth CPU is for Ray's processes and a gateway
        template:
          spec:
            terminationGracePeriodSeconds: 60
            containers:
              - name: ray
                image: *image
                env: *env
                resources:
                  limits: { cpu: "5", memory: 6Gi }
                volumeMounts: *mounts
            volumes: *volumes
