import type { FieldPath } from '../../model/json.ts';
import { annotations } from '../../model/names.ts';
import type { ObjectMeta } from '../../model/object.ts';
import type { Manifest } from '../../model/repository.ts';
import type { Foreign } from './foreign.ts';

const builtIn = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

/** The Namespace that `createNamespace` stands for. Neither tool deletes it, or touches metadata that it did not set. */
export function createdNamespace(
  from: Foreign,
  path: FieldPath,
  name: string,
  managed?: Pick<ObjectMeta, 'labels' | 'annotations'>,
): Manifest[] {
  if (builtIn.includes(name) && !managed) return [];
  const marks = {
    [annotations.prune]: 'false',
    ...(!managed && { [annotations.ignore]: 'metadata.labels, metadata.annotations' }),
  };
  const metadata = { name, labels: managed?.labels, annotations: { ...managed?.annotations, ...marks } };
  const locate = () => from.locate(path);
  return [from.manifest({ apiVersion: 'v1', kind: 'Namespace', metadata }, locate)];
}

/** Each of `created` once, unless a manifest declares it. */
export function undeclared(created: Manifest[], documents: Manifest[]): Manifest[] {
  const known = new Set(
    documents.flatMap(({ apiVersion, kind, name }) => (kind === 'Namespace' && apiVersion === 'v1' ? name : [])),
  );
  return created.filter(({ name }) => !known.has(name) && known.add(name));
}
