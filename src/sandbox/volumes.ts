import type { V1PersistentVolumeClaim, V1PersistentVolumeSpec } from '@kubernetes/client-node';
import type { KubeClient } from '../kube/client.ts';
import { type KubeObject, refOf } from '../model/object.ts';
import { stateAnnotation } from './pod-status.ts';

export type Claim = KubeObject<Pick<V1PersistentVolumeClaim, 'spec' | 'status'>>;
export type Volume = KubeObject<{ spec: V1PersistentVolumeSpec; status?: { phase?: string } }>;

const provisioner = 'sandbox.trimtab.dev';
const provisionedBy = 'pv.kubernetes.io/provisioned-by';

export const defaultStorageClass = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
  provisioner,
  allowVolumeExpansion: true,
};

/** Makes a volume that stores nothing for a new claim, which the controller manager then binds. */
export async function tendClaim(client: KubeClient, claim: Claim): Promise<void> {
  const { metadata, spec = {}, status } = claim;
  if (metadata.deletionTimestamp || metadata.annotations?.[stateAnnotation]) return;
  const capacity = { storage: spec.resources?.requests?.storage };
  if (status?.phase === 'Bound' && status.capacity?.storage !== capacity.storage) {
    await client.patch(refOf(claim), { status: { capacity } }, { subresource: 'status', manager: provisioner });
  }
  if (spec.volumeName) return;
  const { accessModes, storageClassName, volumeMode } = spec;
  const volume = {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: `pvc-${metadata.uid}`, annotations: { [provisionedBy]: provisioner } },
    spec: {
      capacity,
      accessModes,
      storageClassName,
      volumeMode,
      persistentVolumeReclaimPolicy: 'Delete',
      claimRef: { ...refOf(claim), uid: metadata.uid },
      csi: { driver: provisioner, volumeHandle: metadata.uid },
    },
  };
  await client.create(volume, { manager: provisioner });
}

export async function tendVolume(client: KubeClient, volume: Volume): Promise<void> {
  const isSpent = volume.status?.phase === 'Released' && volume.spec.persistentVolumeReclaimPolicy === 'Delete';
  if (isSpent && volume.metadata.annotations?.[provisionedBy] === provisioner) await client.delete(refOf(volume));
}
