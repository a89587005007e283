import { tolerate } from '../kube/api-error.ts';
import type { LiveReader } from '../kube/client.ts';
import { labels } from '../model/names.ts';
import { configMapKind, type Home } from './stored.ts';

/** Every installation that the credentials can see: across the cluster if they may, else in one state namespace. */
export async function findInstallations(live: LiveReader, stateNamespace: string): Promise<Home[]> {
  const options = { labelSelector: `${labels.state}=accepted`, metadataOnly: true };
  const heads =
    (await live.list(configMapKind, options).catch(tolerate(403))) ??
    (await live.list(configMapKind, { ...options, namespace: stateNamespace }));
  return heads.map(({ metadata }) => ({
    installation: metadata.labels?.[labels.stateOf] ?? metadata.name,
    namespace: metadata.namespace ?? stateNamespace,
  }));
}
