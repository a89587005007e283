apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: crossplane-resources}
spec:
  kinds:
    - {apiVersion: '*.crossplane.io/*', kind: '*'}
    - {apiVersion: '*.upbound.io/*', kind: '*'}
  suspended: object.metadata.annotations['crossplane.io/paused'] == 'true'
  # A managed resource is synced as soon as its creation has been asked for. Operations never have `Ready`.
  progressing: has(object.spec.forProvider) && conditions.Synced.status == 'True' && !('Ready' in conditions)
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: crossplane-settings}
spec:
  kinds:
    - {apiVersion: '*.crossplane.io/*', kind: ProviderConfig}
    - {apiVersion: '*.crossplane.io/*', kind: ClusterProviderConfig}
    - {apiVersion: '*.upbound.io/*', kind: ProviderConfig}
    - {apiVersion: '*.upbound.io/*', kind: ClusterProviderConfig}
    - {apiVersion: apiextensions.crossplane.io/*, kind: Composition}
    - {apiVersion: apiextensions.crossplane.io/*, kind: EnvironmentConfig}
    - {apiVersion: pkg.crossplane.io/*, kind: DeploymentRuntimeConfig}
    - {apiVersion: pkg.crossplane.io/*, kind: ImageConfig}
  # Other objects read them, and nothing reconciles them.
  healthy: true
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: crossplane-packages}
spec:
  kinds:
    - {apiVersion: pkg.crossplane.io/*, kind: Provider}
    - {apiVersion: pkg.crossplane.io/*, kind: Configuration}
    - {apiVersion: pkg.crossplane.io/*, kind: Function}
  suspended: object.metadata.annotations['crossplane.io/paused'] == 'true'
  progressing: "!('Installed' in conditions && 'Healthy' in conditions)"
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: cluster-api}
spec:
  kinds:
    - {apiVersion: cluster.x-k8s.io/*, kind: '*'}
    - {apiVersion: '*.cluster.x-k8s.io/*', kind: '*'}
  suspended: object.spec.paused || 'cluster.x-k8s.io/paused' in object.metadata.annotations
  # The contract reserves these two for what needs a person.
  failed: has(object.status.failureReason) || has(object.status.failureMessage)
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: cluster-api-pools}
spec:
  kinds: [{apiVersion: cluster.x-k8s.io/*, kind: MachinePool}]
  suspended: "'cluster.x-k8s.io/paused' in object.metadata.annotations"
  failed: object.status.phase == 'Failed'
  # `Scaling` is a pool whose size an autoscaler decides.
  healthy: >-
    object.status.phase == 'Running' ||
    object.status.phase == 'Scaling' && (conditions.Ready.status == 'True' || object.status.initialization.infrastructureProvisioned)
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: cluster-api-health-checks}
spec:
  kinds: [{apiVersion: cluster.x-k8s.io/*, kind: MachineHealthCheck}]
  suspended: "'cluster.x-k8s.io/paused' in object.metadata.annotations"
  healthy: >-
    (has(object.status.expectedMachines) || has(object.status.observedGeneration)) &&
    object.status.?currentHealthy.orValue(0) >= object.status.?expectedMachines.orValue(0)
  message: string(object.status.?currentHealthy.orValue(0)) + ' of ' + string(object.status.expectedMachines) + ' machines are healthy'
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: aws-controllers}
spec:
  kinds: [{apiVersion: '*.services.k8s.aws/*', kind: '*'}]
  failed: conditions['ACK.Terminal'].status == 'True'
  retrying: conditions['ACK.Recoverable'].status == 'True'
  progressing: size(conditions) == 0
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: karpenter}
spec:
  kinds:
    - {apiVersion: karpenter.sh/*, kind: NodeClaim}
    - {apiVersion: karpenter.sh/*, kind: NodePool}
  progressing: "!('Ready' in conditions)"
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: keda}
spec:
  kinds:
    - {apiVersion: keda.sh/*, kind: ScaledObject}
    - {apiVersion: keda.sh/*, kind: ScaledJob}
  suspended: conditions.Paused.status == 'True'
  retrying: conditions.Ready.status == 'False' || conditions.Ready.reason == 'PartialTriggerError' || conditions.Fallback.status == 'True'
  # `Active` is false whenever there is nothing to scale for.
  healthy: conditions.Ready.status == 'True'
  message: "conditions.Ready.status == 'True' && conditions.Fallback.status == 'True' ? conditions.Fallback.message : ''"
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: external-secrets}
spec:
  kinds:
    - {apiVersion: external-secrets.io/*, kind: ExternalSecret}
    - {apiVersion: external-secrets.io/*, kind: PushSecret}
  retrying: conditions.Ready.status == 'False'
  # It has no observedGeneration, but the version that was synced begins with the generation. Some are synced only once.
  progressing: >-
    !object.status.syncedResourceVersion.startsWith(string(object.metadata.generation) + '-') &&
    (object.?spec.?refreshPolicy.orValue('') == 'OnChange' ||
      object.?spec.?refreshPolicy.orValue('') != 'CreatedOnce' && object.?spec.?refreshInterval.orValue('1h').matches('[1-9]'))
  message: "conditions.Ready.status == 'True' ? 'its controller has not seen this change' : ''"
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: prometheus-settings}
spec:
  kinds:
    - {apiVersion: monitoring.coreos.com/*, kind: ServiceMonitor}
    - {apiVersion: monitoring.coreos.com/*, kind: PodMonitor}
    - {apiVersion: monitoring.coreos.com/*, kind: Probe}
    - {apiVersion: monitoring.coreos.com/*, kind: PrometheusRule}
    - {apiVersion: monitoring.coreos.com/*, kind: ScrapeConfig}
    - {apiVersion: monitoring.coreos.com/*, kind: AlertmanagerConfig}
  # They get a status only behind a feature gate, and only once a Prometheus selects them.
  retrying: object.status.bindings.exists(b, b.conditions.exists(c, c.type == 'Accepted' && c.status == 'False'))
  healthy: true
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: prometheus}
spec:
  kinds:
    - {apiVersion: monitoring.coreos.com/*, kind: Prometheus}
    - {apiVersion: monitoring.coreos.com/*, kind: PrometheusAgent}
    - {apiVersion: monitoring.coreos.com/*, kind: Alertmanager}
    - {apiVersion: monitoring.coreos.com/*, kind: ThanosRuler}
  retrying: conditions.Reconciled.status == 'False'
  progressing: "!('Available' in conditions)"
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: grafana}
spec:
  kinds: [{apiVersion: grafana.integreatly.org/*, kind: Grafana}]
  progressing: object.status.stageStatus == 'success' && object.status.stage != 'complete'
  message: "'its stage is ' + object.status.stage"
