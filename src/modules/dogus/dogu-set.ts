import type { DoguSet as Document, DoguSpec } from '../../generated/dogu-set.ts';
import type { FieldPath } from '../../model/json.ts';
import type { Position } from '../../model/problem.ts';
import type { Declaration } from '../../model/repository.ts';
import type { Account, Dependency, Descriptor } from './descriptor.ts';
import type { DoguRef } from './names.ts';

export type Driver = 'builtin' | 'operator';

/** An entry of a set's `dogus`. */
export interface Member extends DoguRef {
  fullName: string;
  spec: DoguSpec;
  locate(...path: FieldPath): Position;
}

/** A member whose descriptor is known. */
export interface Dogu extends Member {
  descriptor: Descriptor;
}

export interface DoguSet {
  declaration: Declaration;
  namespace: string;
  driver: Driver;
  spec: Document['spec'];
  members: Member[];
  /** Dependencies that need not be in the set. */
  skipped: ReadonlySet<string>;
  pullSecret: string;
  /** Any image with busybox. */
  initImage: string;
  locate(...path: FieldPath): Position;
}

export function readSet(declaration: Declaration): DoguSet {
  const { spec } = declaration.value as unknown as Document;
  const { namespace, driver = 'builtin', skipDependencies = [], imagePullSecret = 'ces-container-registries' } = spec;
  const locate = (...path: FieldPath): Position => declaration.locate(['spec', ...path]);
  const members = Object.entries(spec.dogus).map(
    ([name, dogu]): Member => ({
      namespace,
      name,
      fullName: dogu.name ?? `official/${name}`,
      spec: dogu,
      locate: (...path) => locate('dogus', name, ...path),
    }),
  );
  const external = skipDependencies.filter((name) => !Object.hasOwn(spec.dogus, name));
  // On Kubernetes the gateway and the API server do the work of nginx and registrator.
  const skipped = new Set(['nginx', 'registrator', ...external, ...(spec.authRegistration ? ['cas'] : [])]);
  members.sort((left, right) => (left.name < right.name ? -1 : 1));
  const initImage = spec.images?.init ?? 'busybox:1.36';
  return { declaration, namespace, driver, spec, members, skipped, pullSecret: imagePullSecret, initImage, locate };
}

export function isMember(set: DoguSet | undefined, name: string): boolean {
  return set !== undefined && Object.hasOwn(set.spec.dogus, name);
}

/** Whether the application is meant to serve. */
export function isInService({ spec }: Member): boolean {
  return !spec.stopped && !spec.supportMode;
}

export function isRegistration(set: DoguSet, { kind, producer }: Account): boolean {
  return kind === 'dogu' && producer === 'cas' && set.spec.authRegistration === true;
}

/** The dogus that one needs or can use. A producer of accounts counts even if the descriptor forgot to list it. */
export function dependenciesOf(set: DoguSet, { dependencies, accounts }: Descriptor): Dependency[] {
  const listed = dependencies.filter(({ type }) => type === 'dogu');
  const unlisted = accounts
    .filter(({ kind, producer }) => kind === 'dogu' && !listed.some(({ name }) => name === producer))
    .map(({ producer }) => ({ type: 'dogu', name: producer, constraint: '', optional: false }));
  return [...listed, ...unlisted].filter(({ name }) => !set.skipped.has(name));
}
