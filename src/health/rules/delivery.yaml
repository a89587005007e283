apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: argo-rollouts}
spec:
  kinds: [{apiVersion: argoproj.io/*, kind: Rollout}]
  # Releases before 1.0 have no phase. A pause does not hide a failure, and a promotion leaves the phase behind for a moment.
  suspended: >-
    object.?status.?phase.orValue('') != 'Degraded' && (object.spec.paused || size(object.status.pauseConditions) > 0)
  failed: >-
    object.status.?phase.orValue('') == 'Degraded' || object.status.?abort.orValue(false) ||
    conditions.Progressing.reason == 'ProgressDeadlineExceeded'
  # With a workloadRef, the template has a generation of its own.
  progressing: >-
    object.metadata.annotations['rollout.argoproj.io/workload-generation'] != object.status.workloadObservedGeneration ||
    object.status.controllerPause && object.status.phase == 'Paused'
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: argo-runs}
spec:
  kinds:
    - {apiVersion: argoproj.io/*, kind: AnalysisRun}
    - {apiVersion: argoproj.io/*, kind: Experiment}
    - {apiVersion: argoproj.io/*, kind: Workflow}
  suspended: object.spec.suspend
  failed: object.status.phase in ['Failed', 'Error', 'Inconclusive']
  healthy: object.status.phase in ['Successful', 'Succeeded']
  message: "'its phase is ' + object.status.phase + (has(object.status.message) ? ': ' + object.status.message : '')"
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: argo-cron-workflows}
spec:
  kinds: [{apiVersion: argoproj.io/*, kind: CronWorkflow}]
  suspended: object.spec.suspend
  failed: conditions.SpecError.status == 'True'
  retrying: conditions.SubmissionError.status == 'True'
  # It has no status before its first run.
  healthy: true
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: flux-helm-repositories}
spec:
  kinds: [{apiVersion: source.toolkit.fluxcd.io/*, kind: HelmRepository}]
  suspended: object.spec.suspend
  failed: conditions.Stalled.status == 'True'
  retrying: conditions.FetchFailed.status == 'True'
  # No controller reconciles an OCI repository, so its status keeps the default generation of -1.
  awaitObservedGeneration: false
  healthy: >-
    object.spec.?type.orValue('') == 'oci' ||
    conditions.Ready.status == 'True' && conditions.Ready.?observedGeneration.orValue(1) >= object.metadata.?generation.orValue(1)
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: kruise-clone-sets}
spec:
  kinds: [{apiVersion: apps.kruise.io/*, kind: CloneSet}]
  suspended: object.spec.updateStrategy.paused || object.spec.updateStrategy.rollingUpdate.paused
  # A partition, which may be a percentage, keeps some pods on the old version. An expected count of 0 is left out.
  healthy: >-
    object.status.?readyReplicas.orValue(object.status.updatedReadyReplicas) >= object.spec.replicas &&
    (object.spec.updateStrategy.type == 'OnDelete' ||
      object.status.updatedReadyReplicas >= object.status.?expectedUpdatedReplicas.orValue(
        object.spec.?updateStrategy.?partition.or(object.spec.?updateStrategy.?rollingUpdate.?partition).orValue(0) in [0, '0%']
          ? object.spec.replicas : 0))
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: kruise-stateful-sets}
spec:
  kinds: [{apiVersion: apps.kruise.io/*, kind: StatefulSet}]
  suspended: object.spec.updateStrategy.rollingUpdate.paused
  # v1alpha1 does not count the pods that are both updated and ready.
  healthy: >-
    object.status.?readyReplicas.orValue(object.status.?updatedReadyReplicas.orValue(0)) >= object.spec.replicas &&
    (object.spec.updateStrategy.type == 'OnDelete' ||
      object.status.?updatedReadyReplicas.orValue(object.status.?updatedReplicas.orValue(0)) >=
        object.spec.replicas - object.spec.?updateStrategy.?rollingUpdate.?partition.orValue(0))
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: kruise-jobs}
spec:
  kinds: [{apiVersion: apps.kruise.io/*, kind: BroadcastJob}]
  # One that never completes keeps running, for the nodes that are still to join.
  progressing: >-
    object.status.phase == 'running' &&
    (object.spec.?completionPolicy.?type.orValue('') != 'Never' || object.status.succeeded < object.status.desired)
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: olm-subscriptions}
spec:
  kinds: [{apiVersion: operators.coreos.com/*, kind: Subscription}]
  retrying: >-
    ['ResolutionFailed', 'InstallPlanFailed', 'BundleUnpackFailed', 'CatalogSourcesUnhealthy'].exists(
      name, name in conditions && conditions[name].status == 'True')
  # An upgrade that waits for a person leaves the installed operator running.
  healthy: >-
    has(object.status.installedCSV) &&
    (object.status.state == 'AtLatestKnown' || conditions.InstallPlanPending.reason == 'RequiresApproval') &&
    !('BundleUnpacking' in conditions && conditions.BundleUnpacking.status == 'True')
