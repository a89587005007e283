import { tolerate } from '../kube/api-error.ts';
import type { LiveReader } from '../kube/client.ts';
import { labels } from '../model/names.ts';
import { TrimtabError } from '../model/problem.ts';
import { defaultStateNamespace } from '../model/settings.ts';
import { didYouMean } from '../model/suggestion.ts';
import { configMapKind, type InstallationRef } from './stored.ts';

/** Those with their state in a namespace, or without one, all that the credentials can see. */
export async function installationsIn(live: LiveReader, wanted: string | undefined): Promise<InstallationRef[]> {
  const options = {
    labelSelector: `${labels.state} in (accepted,status,control),${labels.stateOf}`,
    metadataOnly: true,
  };
  const namespace = wanted ?? defaultStateNamespace;
  const objects =
    (await live.list(configMapKind, { ...options, namespace: wanted }).catch(tolerate(403))) ??
    (await live.list(configMapKind, { ...options, namespace }).catch(tolerate(403)));
  if (!objects) {
    throw new TrimtabError(
      `These credentials may not list ConfigMaps in ${namespace}, where trimtab looked for its state.`,
      "Name the Installation's namespace with -n, or use credentials that may.",
    );
  }
  const all = new Map<string, InstallationRef>();
  for (const { metadata } of objects) {
    const installationRef = {
      installation: metadata.labels?.[labels.stateOf],
      namespace: metadata.namespace,
    } as InstallationRef;
    all.set(`${installationRef.installation} in ${installationRef.namespace}`, installationRef);
  }
  return [...all.keys()].sort().map((key) => all.get(key) as InstallationRef);
}

/** The one installation in the cluster that fits what a person has said, which may be nothing. */
export async function locateInstallation(live: LiveReader, wanted: Partial<InstallationRef>): Promise<InstallationRef> {
  const all = await installationsIn(live, wanted.namespace);
  const fitting = all.filter(({ installation }) => installation === (wanted.installation ?? installation));
  if (fitting.length === 1) return fitting[0] as InstallationRef;

  const found = all.map(({ installation, namespace }) => `${installation} in ${namespace}`).join(', ');
  if (fitting.length > 1) {
    throw new TrimtabError(`The cluster has several installations: ${found}.`, 'Choose with --installation or -n.');
  }
  const names = all.map(({ installation }) => installation);
  throw new TrimtabError(
    `${live.server} has no installation${wanted.installation ? ` named ${wanted.installation}` : ''}.`,
    found
      ? (didYouMean(wanted.installation ?? '', names) ?? `It has ${found}.`)
      : 'Check --context and --namespace, or make one with "trimtab install" or "trimtab apply".',
  );
}
