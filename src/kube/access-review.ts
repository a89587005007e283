import { valueAt } from '../model/json.ts';
import type { KubeObject } from '../model/object.ts';
import type { LiveReader } from './client.ts';

export interface Access {
  verb: string;
  group: string;
  resource: string;
  namespace?: string;
  name?: string;
}

/** Asks the server whether a ServiceAccount, given as `namespace/name`, may do something. */
export async function accountMay(live: LiveReader, serviceAccount: string, access: Access): Promise<boolean> {
  const review = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectAccessReview',
    metadata: {},
    spec: { resourceAttributes: access },
  };
  const answer = await live.dryRun('create', review as unknown as KubeObject, { serviceAccount });
  return valueAt(answer, ['status', 'allowed']) === true;
}
