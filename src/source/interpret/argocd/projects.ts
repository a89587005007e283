import type { Notice } from '../../../model/problem.ts';
import { matcherOf } from '../../tree/glob.ts';
import type { AppSpec } from '../context.ts';
import type { ValueOf } from '../fields.ts';
import type { Foreign } from '../foreign.ts';
import { repositoryKey } from '../this-repository.ts';
import type { Application, Part } from './environment.ts';
import type { appProject } from './fields.ts';

export type Project = Foreign<ValueOf<typeof appProject>>;

const fits = (pattern: string, text: string): boolean =>
  pattern === '*' || pattern === text || (!!pattern && matcherOf(pattern)(text));

/** One pattern must allow it, and none with a "!" may deny it. */
function permits(patterns: string[], text: string): boolean {
  const denials = patterns.filter((pattern) => pattern.startsWith('!'));
  return (
    !denials.some((pattern) => fits(pattern.slice(1), text)) &&
    (denials.length > 0 || patterns.some((pattern) => fits(pattern, text)))
  );
}

/** Refuses an Application that its project does not permit, and gives the confinement that the project stands for. */
export function confinementBy(
  project: Project,
  application: Application,
  parts: Part[],
): Pick<AppSpec, 'namespaces' | 'serviceAccountName'> {
  const { sourceRepos = [], destinations = [], destinationServiceAccounts = [] } = project.spec;
  const { server, name, namespace = '' } = application.spec.destination;
  const keys = sourceRepos.map((pattern) => pattern.replace(/^(!?)(.*)/, (_, not, url) => not + repositoryKey(url)));
  for (const { source, path } of parts) {
    if (!permits(keys, repositoryKey(source.repoURL)))
      application.refuse(
        [...path, 'repoURL'],
        `The project ${project.name} does not permit this repository.`,
        'Add it to its sourceRepos.',
      );
  }
  // Only Argo CD knows which name and which address are one cluster.
  const isHere = (one: { server?: string; name?: string }): boolean =>
    server && one.server ? permits([one.server], server) : name && one.name ? permits([one.name], name) : true;
  const patterns = destinations.filter(isHere).map((one) => one.namespace ?? '');
  if (patterns.length === 0 || (namespace && !permits(patterns, namespace)))
    application.refuse(
      ['destination'],
      `The project ${project.name} does not permit this destination.`,
      'Add it to its destinations.',
    );

  const account = destinationServiceAccounts.find(
    (one) => isHere(one) && fits(one.namespace ?? '', namespace),
  )?.defaultServiceAccount;
  return {
    namespaces: isConfining(project) ? [...new Set(patterns)] : undefined,
    serviceAccountName: account && (account.includes(':') ? account.replace(':', '/') : `${namespace}/${account}`),
  };
}

const isEverything = ({ group, kind, name }: { group?: string; kind?: string; name?: string }): boolean =>
  group === '*' && kind === '*' && (name ?? '*') === '*';

function allowsNoClusterKinds({ spec }: Project): boolean {
  return !spec.clusterResourceWhitelist?.length || !!spec.clusterResourceBlacklist?.some(isEverything);
}

function namesItsNamespaces({ spec }: Project): boolean {
  return (spec.destinations ?? []).every(({ namespace = '' }) => /^[-a-z0-9]+$/.test(namespace));
}

/** Whether it says just what an App's `namespaces` does. */
function isConfining(project: Project): boolean {
  return allowsNoClusterKinds(project) && namesItsNamespaces(project);
}

/** What a project forbids, and no App can. */
export function projectNotices(project: Project): Notice[] {
  const { spec } = project;
  const isOpen = spec.clusterResourceWhitelist?.some(isEverything) && !spec.clusterResourceBlacklist?.length;
  const limitsNamespaces = spec.destinations?.some(({ namespace }) => namespace !== '*');
  const limitsKinds =
    spec.namespaceResourceBlacklist?.length || spec.namespaceResourceWhitelist?.every((one) => !isEverything(one));
  if (!limitsKinds && (isConfining(project) || (isOpen && !limitsNamespaces))) return [];
  const message =
    "Its limits on each object's kind and namespace are not enforced. Write them as a Policy, or name an account in destinationServiceAccounts.";
  return [project.notice([], message)];
}
