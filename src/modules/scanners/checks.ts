// What each of Trivy's checks is about. Trivy counts a check as passed on other objects too, so it cannot tell us.
import { canonicalId } from './findings.ts';
import type { ScannedObject } from './subjects/subject.ts';

type Covers = (subject: ScannedObject) => boolean;

const range = (first: number, last: number): number[] =>
  Array.from({ length: last - first + 1 }, (_, index) => first + index);
const kinds =
  (...names: string[]): Covers =>
  ({ kind }) =>
    names.includes(kind);
const program =
  (name: string): Covers =>
  ({ component }) =>
    component === name;

const families: [family: string, numbers: number[], covers: Covers][] = [
  [
    'KSV',
    [...range(1, 18), ...range(20, 28), 30, 36, 37, ...range(102, 106), 110, ...range(116, 121), 125],
    ({ pod }) => pod !== undefined,
  ],
  ['KSV', [38], kinds('NetworkPolicy')],
  ['KSV', [39], kinds('LimitRange')],
  ['KSV', [40], kinds('ResourceQuota')],
  ['KSV', [41, 46], kinds('ClusterRole')],
  ['KSV', [112, 113], kinds('Role')],
  ['KSV', [...range(42, 45), ...range(47, 56), 114, 115], kinds('Role', 'ClusterRole')],
  ['KSV', [108], kinds('Service')],
  ['KSV', [111, 122, 123], kinds('RoleBinding', 'ClusterRoleBinding')],
  ['KCV', [...range(1, 12), ...range(14, 22), ...range(24, 30)], program('kube-apiserver')],
  ['KCV', range(33, 39), program('kube-controller-manager')],
  ['KCV', [40, 41], program('kube-scheduler')],
  ['KCV', range(42, 47), program('etcd')],
  ['KCV', range(48, 92), kinds('Node')],
  ['KCV', [93], kinds('Ingress')],
];

const coverage = new Map(
  families.flatMap(([family, numbers, covers]) =>
    numbers.map((number) => [canonicalId(`${family}-${number}`), covers]),
  ),
);

export const builtInChecks: string[] = [...coverage.keys()];

/** A custom check runs on every object. */
export function isAbout(check: string, subject: ScannedObject): boolean {
  return coverage.get(check)?.(subject) ?? (!/^AVD-K[SC]V-/.test(check) && subject.kind !== 'Node');
}
