# yaml-language-server: $schema=../../schemas/helm-chart.json
apiVersion: trimtab.dev/v1
kind: HelmChart
metadata:
  name: cache
spec:
  chart: examples/charts/cache
  values:
    memory: 128Mi
