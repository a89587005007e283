# What every cluster gets. Each folder in clusters/ builds on it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - web.yaml
  - cache.yaml
  - policy.yaml
  - defaults.yaml
  - scanners.yaml
configurations:
  - references.yaml
