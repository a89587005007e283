import { tolerate } from '../../kube/api-error.ts';
import type { LiveReader } from '../../kube/client.ts';
import { describe, type KubeObject, refOf } from '../../model/object.ts';
import { TrimtabError } from '../../model/problem.ts';
import type { Scope } from '../../model/settings.ts';

export const operatorDeployments = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  labelSelector: 'app.kubernetes.io/name=trivy-operator',
};

export function competition(evidence: string): TrimtabError {
  return new TrimtabError(
    `trivy-operator is running (${evidence}), and the two would overwrite each other's reports.`,
    'Scale it to zero or uninstall it. Its CRDs can stay.',
  );
}

/** Beyond the scope it looks only where trivy-operator installs itself, and only if it may. */
export async function findCompetitor(live: LiveReader, scope: Scope): Promise<TrimtabError | undefined> {
  const { labelSelector, ...kind } = operatorDeployments;
  const namespaces = scope.mode === 'AllNamespaces' ? [undefined] : [...scope.targetNamespaces, 'trivy-system'];
  const lists = namespaces.map((namespace) =>
    live.list<KubeObject<{ spec: { replicas?: number } }>>(kind, { namespace, labelSelector }).catch(tolerate(403)),
  );
  const running = (await Promise.all(lists)).flat().find((deployment) => deployment && deployment.spec.replicas !== 0);
  return running && competition(describe(refOf(running)));
}
