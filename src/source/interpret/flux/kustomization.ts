import { copiedFiles, copiedTree } from '../../tree/copied.ts';
import { pathFromRoot } from '../../tree/paths.ts';
import type { Tree } from '../../tree/tree.ts';
import { existing } from '../components.ts';
import { type AppSpec, appName } from '../context.ts';
import { unlessEmpty } from '../foreign.ts';
import type { Translation } from '../outcome.ts';
import { type FluxObject, fluxNamespace } from './catalog.ts';
import type { Estate } from './estate.ts';
import { ignoreOf } from './ignore-rules.ts';
import { type Content, contentOf } from './sources.ts';
import { accountOf, outlivesRemoval } from './units.ts';

type Kustomization = FluxObject<'Kustomization'>;

const origins = {
  source: ['sourceRef'],
  copy: ['sourceRef'],
  namespace: ['targetNamespace'],
  substitute: ['postBuild', 'substitute'],
  substituteFrom: ['postBuild', 'substituteFrom'],
  commonLabels: ['commonMetadata', 'labels'],
  commonAnnotations: ['commonMetadata', 'annotations'],
};

async function appSpecOf(kustomization: Kustomization, estate: Estate): Promise<{ spec: AppSpec; content: Content }> {
  const { spec, namespace } = kustomization;
  const { postBuild = {}, commonMetadata = {}, deletionPolicy = 'MirrorPrune' } = spec;
  const content = await contentOf({ user: kustomization, path: ['sourceRef'], ref: spec.sourceRef }, estate);
  const path = pathFromRoot(spec.path ?? '');
  const prune = spec.prune ?? false;
  const orphans = deletionPolicy === 'Orphan' || outlivesRemoval(kustomization);
  const components = spec.ignoreMissingComponents
    ? await existing(spec.components, path, await treeOf(content, kustomization, estate))
    : spec.components;
  const keys = spec.decryption?.secretRef;
  return {
    content,
    spec: {
      path,
      source: content.source,
      copy: content.copy,
      directory: { include: '*.{yaml,yml}', ignoreFile: '.sourceignore', ignore: content.ignore },
      namespace: spec.targetNamespace || undefined,
      dependsOn: unlessEmpty(dependenciesOf(kustomization, estate)),
      wait: spec.wait || spec.healthChecks?.length ? undefined : false,
      // Nothing is substituted without a variable.
      substitute:
        unlessEmpty(postBuild.substitute) ?? (postBuild.substituteStrategy === 'Always' ? { _: '' } : undefined),
      substituteFrom: unlessEmpty(
        postBuild.substituteFrom?.map(({ kind, name, optional }) => ({
          [kind === 'Secret' ? 'secretRef' : 'configMapRef']: { name, namespace },
          optional,
        })),
      ),
      namePrefix: spec.namePrefix || undefined,
      nameSuffix: spec.nameSuffix || undefined,
      commonLabels: unlessEmpty(commonMetadata.labels),
      commonAnnotations: unlessEmpty(commonMetadata.annotations),
      patches: unlessEmpty(spec.patches),
      images: unlessEmpty(spec.images),
      components: unlessEmpty(components),
      ignore: ignoreOf(spec.ignore),
      decryption: keys && { secretRef: { name: keys.name, namespace } },
      serviceAccountName: accountOf(kustomization, estate),
      prune: prune && undefined,
      onRemoval: prune && orphans ? 'keep' : undefined,
      suspend: spec.suspend || undefined,
    },
  };
}

export async function translateKustomization(kustomization: Kustomization, estate: Estate): Promise<Translation> {
  const { spec, content } = await appSpecOf(kustomization, estate);
  const name = appName(kustomization, fluxNamespace);
  return { documents: [kustomization.declare('App', { name }, spec, origins)], notices: content.notices };
}

async function treeOf({ source, copy }: Content, kustomization: Kustomization, estate: Estate): Promise<Tree> {
  const tree = await estate.treeOf(source, {
    user: kustomization.document,
    app: appName(kustomization, fluxNamespace),
  });
  return copy ? copiedTree(tree, await copiedFiles(tree, copy)) : tree;
}

/** Where `flux-system` is not declared, it stands for the Installation's own folder, which is no App. */
function dependenciesOf({ spec, namespace: own }: Kustomization, { catalog, isPartial }: Estate): string[] {
  const names = (spec.dependsOn ?? []).flatMap(({ name, namespace }) => {
    const app = appName({ name, namespace: namespace || own }, fluxNamespace);
    const isDeclared = catalog.document('Kustomization', namespace || own, name);
    return isDeclared || !(isPartial || app === fluxNamespace) ? `App/${app}` : [];
  });
  return [...new Set(names)];
}
