import type { FieldPath } from '../../../model/json.ts';
import type { ValueOf } from '../fields.ts';
import type { Foreign } from '../foreign.ts';
import type { application, source } from './fields.ts';

export type Application = Foreign<ValueOf<typeof application>>;

/** One of an Application's sources, and where it is written. */
export interface Part {
  application: Application;
  source: ValueOf<typeof source>;
  path: FieldPath;
}

/** Puts in the variables of Argo CD's build environment. As there, an unknown one is empty, and `$$` is `$`. */
export function expand(text: string, { application, source, path }: Part): string {
  const variables = new Map([
    ['$', '$'],
    ['ARGOCD_APP_NAME', application.name],
    ['ARGOCD_APP_NAMESPACE', application.spec.destination.namespace],
    ['ARGOCD_APP_PROJECT_NAME', application.spec.project],
    ['ARGOCD_APP_SOURCE_REPO_URL', source.repoURL],
    ['ARGOCD_APP_SOURCE_PATH', source.path],
    ['ARGOCD_APP_SOURCE_TARGET_REVISION', source.targetRevision],
  ]);
  return text.replace(/\$(?:\{([^}$]*)\}|(\$|\d|\w+))/g, (_, braced, bare) => {
    const name = braced ?? bare;
    if (/^ARGOCD_APP_REVISION/.test(name)) {
      const message = `$${name} is not known: a pull request's plan could not show what its merge will apply.`;
      application.refuse(path, message, 'Commit the value itself.');
    }
    return variables.get(name) ?? '';
  });
}
