apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: cloudnative-pg}
spec:
  kinds: [{apiVersion: postgresql.cnpg.io/*, kind: Cluster}]
  suspended: >-
    object.metadata.annotations['cnpg.io/hibernation'] == 'on' ||
    object.metadata.annotations['cnpg.io/reconciliationLoop'] == 'disabled' ||
    object.status.phase == 'Waiting for user action'
  # Its phases are sentences, which have been reworded between releases.
  failed: object.status.phase.contains('unrecoverable')
  retrying: object.status.phase.matches('(?i)cannot|unable|invalid')
  healthy: object.status.phase == 'Cluster in healthy state' && object.status.readyInstances >= object.spec.instances
  message: >-
    object.status.phase == 'Cluster in healthy state' ? '' :
    object.status.phase + (has(object.status.phaseReason) ? ': ' + object.status.phaseReason : '')
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: cloudnative-pg-backups}
spec:
  kinds: [{apiVersion: postgresql.cnpg.io/*, kind: Backup}]
  failed: object.status.phase in ['failed', 'invalid backup definition']
  retrying: object.status.phase == 'walArchivingFailing'
  healthy: object.status.phase == 'completed'
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: strimzi}
spec:
  kinds:
    - {apiVersion: kafka.strimzi.io/*, kind: Kafka}
    - {apiVersion: kafka.strimzi.io/*, kind: KafkaBridge}
    - {apiVersion: kafka.strimzi.io/*, kind: KafkaConnect}
    - {apiVersion: kafka.strimzi.io/*, kind: KafkaConnector}
    - {apiVersion: kafka.strimzi.io/*, kind: KafkaMirrorMaker2}
    - {apiVersion: kafka.strimzi.io/*, kind: KafkaTopic}
    - {apiVersion: kafka.strimzi.io/*, kind: KafkaUser}
  suspended: object.metadata.annotations['strimzi.io/pause-reconciliation'] == 'true'
  # The reason of `NotReady` is the name of an exception, or `Creating`.
  retrying: conditions.NotReady.status == 'True' && conditions.NotReady.?reason.orValue('') != 'Creating'
  # The topic operator leaves an unmanaged topic alone, and never calls it ready.
  healthy: conditions.Ready.status == 'True' || conditions.Unmanaged.status == 'True'
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: rook-clusters}
spec:
  kinds: [{apiVersion: ceph.rook.io/*, kind: CephCluster}]
  retrying: object.status.ceph.health == 'HEALTH_ERR' || object.status.state == 'Error' || object.status.phase == 'Failure'
  healthy: >-
    object.status.ceph.health == 'HEALTH_OK' &&
    (object.status.phase in ['Ready', 'Connected'] || !has(object.status.phase) && object.status.state in ['Created', 'Connected'])
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: rook-storage}
spec:
  kinds: [{apiVersion: ceph.rook.io/*, kind: '*'}]
  # Rook says this of any reconcile that went wrong, as while the cluster is still starting, and tries again.
  retrying: object.status.phase in ['Failure', 'Failed', 'ReconcileFailed']
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: minio}
spec:
  kinds: [{apiVersion: minio.min.io/*, kind: Tenant}]
  # Its states are sentences, and only one of them is good.
  retrying: object.status.currentState.matches('(?i) not |already exists|different versions')
  healthy: object.status.currentState == 'Initialized' && object.status.?healthStatus.orValue('green') != 'red'
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: flink}
spec:
  kinds: [{apiVersion: flink.apache.org/*, kind: FlinkDeployment}]
  # After a rollback the job runs, but not with the spec that is declared.
  failed: >-
    object.status.jobStatus.state == 'FAILED' || object.status.lifecycleState == 'FAILED' ||
    object.status.reconciliationStatus.state == 'ROLLED_BACK'
  retrying: object.status.jobManagerDeploymentStatus == 'ERROR' || object.status.error != ''
  progressing: object.status.reconciliationStatus.state in ['UPGRADING', 'ROLLING_BACK']
  # A job that has been taken down to its savepoint has no JobManager, and a session cluster has no job.
  healthy: >-
    object.status.jobStatus.state in ['RUNNING', 'FINISHED'] ||
    object.status.jobStatus.state == 'SUSPENDED' && object.?spec.?job.?state.orValue('suspended') == 'suspended' ||
    object.status.jobManagerDeploymentStatus == 'READY' && !has(object.spec.job)
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: kserve}
spec:
  kinds: [{apiVersion: serving.kserve.io/*, kind: InferenceService}]
  suspended: object.metadata.annotations['serving.kserve.io/stop'] == 'true'
  # It stays ready on the previous model.
  retrying: object.status.modelStatus.transitionStatus in ['BlockedByFailedLoad', 'InvalidSpec']
  progressing: object.status.modelStatus.transitionStatus == 'InProgress' && conditions.Ready.status == 'True'
  message: "conditions.Ready.status == 'True' ? 'its model is ' + object.status.modelStatus.transitionStatus : ''"
