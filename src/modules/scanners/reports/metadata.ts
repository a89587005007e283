import { digestText } from '../../../model/digest.ts';
import { isLabelValue } from '../../../model/label.ts';
import type { ObjectMeta } from '../../../model/object.ts';
import type { Target } from '../../../model/plan.ts';
import { type Config, scanLabels } from '../config.ts';
import type { ScannedObject } from '../subjects/subject.ts';

/** Dashboards select reports by this label. */
export const managedBy = { 'app.kubernetes.io/managed-by': 'trivy-operator' };

const shortHash = (text: string): string => digestText(text).slice(0, 10);

/** Names reports as trivy-operator does. Two that would share a name, as `a-b`/`c` and `a`/`b-c` do, get one each. */
export function reportNamer(): (subject: ScannedObject, container?: string) => string {
  const taken = new Set<string>();
  return ({ kind, namespace, name }, container) => {
    const plain = [kind.toLowerCase(), name, container].filter(Boolean).join('-');
    const isValid = container ? isLabelValue(plain) : /^[-a-z0-9]{1,62}[a-z0-9]$/.test(plain);
    let chosen = isValid ? plain : `${kind.toLowerCase()}-${shortHash(`${name}/${container}`)}`;
    while (taken.has(`${namespace}/${chosen}`)) chosen = `${kind.toLowerCase()}-${shortHash(`${chosen}/${container}`)}`;
    taken.add(`${namespace}/${chosen}`);
    return chosen;
  };
}

export function commonLabels({ installation, reports }: Config): Record<string, string> {
  return { ...reports.labels, ...managedBy, [scanLabels.scannedBy]: installation };
}

function copiedLabels({ reports }: Config, { labels }: ScannedObject): Record<string, string> {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => reports.copyLabels.includes(key)));
}

/** What a report is about. A name that is too long for a label is in an annotation. */
export function reportSubject({ namespace, name, labels, annotations }: ObjectMeta): Target {
  const nameKey = 'trivy-operator.resource.name';
  return {
    kind: labels?.['trivy-operator.resource.kind'] ?? 'Unknown',
    namespace,
    name: labels?.[nameKey] ?? annotations?.[nameKey] ?? name,
  };
}

export function reportMetadata(
  config: Config,
  subject: ScannedObject,
  name: string,
  more: Record<string, string>,
): ObjectMeta {
  const { apiVersion, kind, namespace, uid } = subject;
  const resourceName = { 'trivy-operator.resource.name': subject.name };
  const fits = isLabelValue(subject.name);
  return {
    namespace,
    name,
    labels: {
      ...copiedLabels(config, subject),
      ...commonLabels(config),
      'trivy-operator.resource.kind': kind,
      'trivy-operator.resource.namespace': namespace ?? '',
      ...(fits ? resourceName : { 'trivy-operator.resource.name-hash': shortHash(subject.name) }),
      ...more,
    },
    annotations: fits ? {} : resourceName,
    ownerReferences: uid
      ? [{ apiVersion, kind, name: subject.name, uid, controller: true, blockOwnerDeletion: false }]
      : [],
  };
}
