import { stringify } from 'yaml';
import { KubeClient } from '../../../kube/client.ts';
import type { ConnectionOptions } from '../../../kube/kubeconfig.ts';
import { describe, type ObjectRef } from '../../../model/object.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { defaultStateNamespace } from '../../../model/settings.ts';
import { reportKinds } from '../reports/kinds.ts';
import type { Report } from '../reports/store.ts';
import { wholeReport } from '../whole-report.ts';

interface Options extends ConnectionOptions {
  namespace?: string;
  stateNamespace?: string;
  format: 'yaml' | 'json';
}

export async function reportAction(name: string, options: Options): Promise<void> {
  const { namespace, stateNamespace = defaultStateNamespace, format, kubeconfig, context } = options;
  const ref = refNamed(name, namespace);
  const client = KubeClient.connect({ kubeconfig, context });
  const stored = await client.get<Report>(ref);
  if (!stored) throw new TrimtabError(`There is no ${describe(ref)}.`, `List them with "kubectl get ${ref.kind} -A".`);
  const whole = await wholeReport(client, stored, stateNamespace);
  const shown = { ...whole, metadata: { ...whole.metadata, managedFields: undefined } };
  process.stdout.write(
    format === 'json'
      ? `${JSON.stringify(shown, null, 2)}\n`
      : stringify(shown, { version: '1.1', aliasDuplicateObjects: false }),
  );
}

/** The kind may be written in any way that kubectl takes. */
function refNamed(text: string, namespace: string | undefined): ObjectRef {
  const [, word = '', name] = text.match(/^([^/.]+)[^/]*\/([^/]+)$/) ?? [];
  const found = reportKinds.find(({ kind, plural, shortNames }) =>
    [kind.toLowerCase(), plural, ...shortNames].includes(word.toLowerCase()),
  );
  if (!found || !name) {
    throw new TrimtabError(`"${text}" names no report.`, 'Write KIND/NAME, such as vuln/replicaset-web-app.');
  }
  const { apiVersion, kind, namespaced } = found;
  if (namespaced && !namespace) throw new TrimtabError(`A ${kind} is in a namespace.`, 'Name it with -n.');
  return { apiVersion, kind, namespace: namespaced ? namespace : undefined, name };
}
