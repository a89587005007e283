import { RE2JS } from 're2js';
import type { HelmChart } from '../generated/helm-chart.ts';
import { groupOf, type KubeObject } from './object.ts';
import { TrimtabError } from './problem.ts';
import { meets, parseSelector } from './selector-text.ts';

export type Target = NonNullable<NonNullable<HelmChart['spec']['patches']>[number]['target']>;

/** Selects as a kustomization's `target` does. An object that names no namespace is in `fallback`. Throws if it is malformed. */
export function selectorOf(target: Target = {}, fallback?: string): (object: KubeObject) => boolean {
  const [group, version, kind, name, namespace] = [
    target.group,
    target.version,
    target.kind,
    target.name,
    target.namespace,
  ].map(wholeMatch) as [Test, Test, Test, Test, Test];
  const labels = parseSelector(target.labelSelector ?? '');
  const annotations = parseSelector(target.annotationSelector ?? '');
  return ({ apiVersion, kind: itsKind, metadata }) =>
    kind(itsKind) &&
    name(metadata.name) &&
    group(groupOf(apiVersion)) &&
    version(apiVersion.split('/').at(-1)) &&
    namespace(metadata.namespace || fallback) &&
    meets(labels, metadata.labels ?? {}) &&
    meets(annotations, metadata.annotations ?? {});
}

type Test = (text: string | undefined) => boolean;

function wholeMatch(pattern: string | undefined): Test {
  if (!pattern) return () => true;
  try {
    const expression = RE2JS.compile(pattern);
    return (text = '') => expression.matches(text);
  } catch {
    throw new TrimtabError(`"${pattern}" is not a regular expression.`, 'Write a name, or a pattern such as "web-.*".');
  }
}
