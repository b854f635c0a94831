# serve run examples/ray/serve.yaml
http_options:
  host: 127.0.0.1 # in a config file, Serve's default is every interface
  port: 8000

applications:
  - name: llm
    import_path: llamarunner.integrations.ray:build_app
    args:
      model: HuggingFaceTB/SmolLM2-135M-Instruct
      alias: smol
      options:
        context: { nCtx: 2048, nSeqMax: 4 }
      replicas: 2
      cpus: 1
      defaults: { max_tokens: 256 }
