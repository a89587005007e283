import type { Installation } from '../../generated/installation.ts';
import { tolerate } from '../../kube/api-error.ts';
import type { LiveReader } from '../../kube/client.ts';
import type { Plan } from '../../model/plan.ts';
import { settingsOf } from '../../model/settings.ts';
import { State } from '../../state/state.ts';
import type { InstallationRef } from '../../state/stored.ts';
import { type Listing, listChanged } from './changed-objects.ts';
import { Environment } from './environment.ts';

/** What a plan reads of the cluster before it looks at any manifest. A caller that watches can keep one up to date itself. */
export interface ClusterView {
  state: State;
  /** The lists take longest, and the modules can run meanwhile. */
  listing: Promise<Listing>;
  environment: Environment;
  cluster: Plan['cluster'];
}

export function installationRefOf(installation: Installation): InstallationRef {
  return { installation: installation.metadata.name, namespace: settingsOf(installation).namespace };
}

/** Needs only the Installation, so it can run while the rest of the repository is being parsed. */
export function readCluster(live: LiveReader, installation: Installation, known?: State): Promise<ClusterView> {
  return readView(live, installation, known, (state) => listChanged(live, state, settingsOf(installation)));
}

/** For a plan that dry-runs every object anyway. It lists nothing, and takes every object to have changed. */
export function readClusterUncached(live: LiveReader, installation: Installation): Promise<ClusterView> {
  return readView(live, installation, undefined, async ({ inventory, unconfirmed }) => ({
    changed: new Set([...inventory.keys(), ...unconfirmed.keys()]),
  }));
}

async function readView(
  live: LiveReader,
  installation: Installation,
  known: State | undefined,
  list: (state: State) => Promise<Listing>,
): Promise<ClusterView> {
  const installationRef = installationRefOf(installation);
  const readObjects = async (): Promise<Pick<ClusterView, 'state' | 'listing'>> => {
    const state = known ?? (await State.read(live, installationRef));
    const listing = list(state);
    // A plan may end before it asks.
    listing.catch(() => {});
    return { state, listing };
  };
  const [objects, environment, clusterUid] = await Promise.all([
    readObjects(),
    Environment.read(live),
    findClusterUid(live, installationRef),
  ]);
  return { ...objects, environment, cluster: { server: live.server, landmark: clusterUid } };
}

export async function namespaceUid(live: LiveReader, name: string): Promise<string | undefined> {
  const namespace = await live
    .get({ apiVersion: 'v1', kind: 'Namespace', name }, { metadataOnly: true })
    .catch(tolerate(403));
  return namespace?.metadata.uid;
}

/** Kubernetes has no UID for a cluster, so that of a namespace stands for it. */
async function findClusterUid(
  live: LiveReader,
  installationRef: InstallationRef,
): Promise<Plan['cluster']['landmark']> {
  for (const namespace of [installationRef.namespace, 'kube-system']) {
    const uid = await namespaceUid(live, namespace);
    if (uid) return { namespace, uid };
  }
  return undefined;
}
