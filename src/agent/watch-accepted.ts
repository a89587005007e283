import type { KubeClient } from '../kube/client.ts';
import { Watch, type WatchOptions } from '../kube/watch.ts';
import type { Accepted } from '../model/plan.ts';
import { recordRef } from '../state/record.ts';
import { parseAccepted } from '../state/state.ts';
import { configMapKind, type Home, type StateObject } from '../state/stored.ts';

/** Follows the accepted revision without reading the inventory. */
export function watchAccepted(
  client: KubeClient,
  home: Home,
  options: Pick<WatchOptions<Accepted>, 'onChange' | 'onError' | 'signal'>,
): Watch<Accepted, StateObject> {
  return new Watch<Accepted, StateObject>(client, configMapKind, {
    ...options,
    namespace: home.namespace,
    fieldSelector: `metadata.name=${recordRef(home, 'accepted').name}`,
    select: (object) => parseAccepted(object).accepted,
  });
}
