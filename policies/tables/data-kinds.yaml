# The objects whose deletion destroys data. An Installation adds rows of the same form under spec.dataKinds.
# The first row that matches gives the message.

- kinds: [PersistentVolumeClaim]
  message: its volume may be deleted with it
- kinds: [PersistentVolume]
  message: its storage may be deleted with it
- kinds: [Namespace]
  message: everything in it is deleted with it
- kinds: [CustomResourceDefinition.apiextensions.k8s.io]
  message: every object of its kind is deleted with it
- kinds: [VolumeSnapshot.snapshot.storage.k8s.io, VolumeSnapshotContent.snapshot.storage.k8s.io]
  message: the snapshot may be deleted with it

# Each Crossplane provider has API groups of its own. Management policies other than the default win over deletionPolicy.
- category: managed
  when: >-
    object.?spec.?forProvider.hasValue() &&
    ('*' in object.spec.?managementPolicies.orValue(['*'])
      ? object.spec.?deletionPolicy.orValue('') != 'Orphan'
      : 'Delete' in object.spec.managementPolicies)
  message: the resource that Crossplane manages is deleted with it
# A claim is in a namespace and its composite is not, so no owner reference joins the two.
- category: claim
  when: object.?spec.?resourceRef.hasValue() && object.spec.?compositionRef.hasValue()
  message: the composite resource is deleted with it, and all that Crossplane made for that
- kinds: ['*.*.services.k8s.aws']
  when: object.metadata.?annotations[?'services.k8s.aws/deletion-policy'].orValue('') != 'retain'
  message: the AWS resource is deleted with it
- kinds: ['*.*.cnrm.cloud.google.com']
  when: >-
    !object.apiVersion.contains('core.cnrm.') &&
    object.metadata.?annotations[?'cnrm.cloud.google.com/deletion-policy'].orValue('') != 'abandon'
  message: the Google Cloud resource is deleted with it
# Azure Service Operator names each version after a date of Azure's API. Other groups under azure.com do not.
- kinds: ['*.*.azure.com']
  when: >-
    object.apiVersion.matches('/v(1api|1beta)?20[0-9]{6}') &&
    !(object.metadata.?annotations[?'serviceoperator.azure.com/reconcile-policy'].orValue('') in ['detach-on-delete', 'skip'])
  message: the Azure resource is deleted with it
- kinds: [Cluster.cluster.x-k8s.io]
  message: the whole cluster is deleted with it

- kinds: [KafkaTopic.kafka.strimzi.io]
  when: object.metadata.?annotations[?'strimzi.io/managed'].orValue('') != 'false'
  message: the topic is deleted with it, and its messages
- kinds: [Queue.rabbitmq.com, Vhost.rabbitmq.com]
  when: object.?spec.?deletionPolicy.orValue('') != 'retain'
  message: its messages are deleted with it

- kinds: [Database.postgresql.cnpg.io]
  when: object.?spec.?databaseReclaimPolicy.orValue('') == 'delete'
  message: the database is dropped with it
- kinds: [Database.k8s.mariadb.com]
  when: object.?spec.?cleanupPolicy.orValue('') != 'Skip'
  message: the database is dropped with it
# These operators delete claims themselves, with no owner reference.
- kinds: [postgresql.acid.zalan.do]
  message: the database's volumes may be deleted with it
- kinds: ['*.percona.com']
  when: object.metadata.?finalizers.orValue([]).exists(name, name.matches('delete-.*(pvc|backup)'))
  message: its volumes or backups are deleted with it
- kinds: ['*.kubedb.com']
  when: >-
    object.?spec.?deletionPolicy.orValue(object.?spec.?terminationPolicy.orValue('')) in ['Delete', 'WipeOut']
  message: the database's volumes are deleted with it

- kinds: [ObjectBucketClaim.objectbucket.io, BucketClaim.objectstorage.k8s.io]
  message: the bucket may be deleted with it
- kinds: [CephCluster.ceph.rook.io, CephBlockPool.ceph.rook.io]
  message: what it stores may be deleted with it
- kinds: [CephFilesystem.ceph.rook.io, CephObjectStore.ceph.rook.io]
  when: >-
    !object.?spec.?preserveFilesystemOnDelete.orValue(false) && !object.?spec.?preservePoolsOnDelete.orValue(false)
  message: its pools are deleted with it
- kinds: [Volume.longhorn.io, BackingImage.longhorn.io, Snapshot.longhorn.io]
  message: its storage is deleted with it
- kinds: [Backup.longhorn.io, BackupVolume.longhorn.io, BackupBackingImage.longhorn.io, SystemBackup.longhorn.io]
  message: what it has in the backup target is deleted with it
# Neither removes the data from the object store, and Velero makes the record again if it syncs that location.
- kinds: [Backup.velero.io, Backup.postgresql.cnpg.io]
  message: the record that a restore needs is deleted with it

# These delete what they deployed by a finalizer, with no owner reference. A suspended Flux object leaves it.
- kinds: [Application.argoproj.io]
  when: object.metadata.?finalizers.orValue([]).exists(name, name.startsWith('resources-finalizer.argocd.argoproj.io'))
  message: Argo CD deletes all that it deployed, claims and namespaces too
- kinds: [Kustomization.kustomize.toolkit.fluxcd.io]
  when: >-
    'finalizers.fluxcd.io' in object.metadata.?finalizers.orValue([]) && !object.spec.?suspend.orValue(false) &&
    (object.spec.?deletionPolicy.orValue('MirrorPrune') == 'MirrorPrune'
      ? object.spec.?prune.orValue(false)
      : object.spec.deletionPolicy != 'Orphan')
  message: Flux deletes all that it deployed, claims and namespaces too
- kinds: [HelmRelease.helm.toolkit.fluxcd.io]
  when: >-
    'finalizers.fluxcd.io' in object.metadata.?finalizers.orValue([]) && !object.spec.?suspend.orValue(false)
  message: Flux uninstalls the release, with any claims that its chart has

# For operators that no row names. A finalizer shows that the operator removes something when the object goes.
# Flux's Bucket only reads one.
- kinds: ['*{Database,Bucket,Backup,Snapshot,Topic}.*']
  fallback: true
  when: >-
    size(object.metadata.?finalizers.orValue([])) > 0 &&
    !object.apiVersion.startsWith('source.toolkit.fluxcd.io/') && !object.?spec.?forProvider.hasValue()
  message: its operator may delete what it stands for
