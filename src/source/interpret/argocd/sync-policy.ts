import { forbidsPruning } from '../../../model/foreign-annotations.ts';
import type { Manifest } from '../../../model/repository.ts';
import { fieldErrors } from '../fields.ts';
import { createdNamespace } from '../namespaces.ts';
import type { Application } from './environment.ts';
import { syncOptions } from './fields.ts';

export interface SyncPolicy {
  prunes: boolean;
  /** Its objects are deleted when it leaves git, if whatever declares it prunes. */
  cascades: boolean;
  namespaces: Manifest[];
}

export function syncPolicyOf(application: Application): SyncPolicy {
  const { automated, syncOptions: written = [], managedNamespaceMetadata } = application.spec.syncPolicy ?? {};
  const options = new Map<string, string>();
  for (const [index, option] of written.entries()) {
    const at = ['syncPolicy', 'syncOptions', index];
    const [name = '', value = ''] = option.split('=').map((word) => word.trim());
    const [error] = fieldErrors({ [name]: value }, syncOptions, ['syncOptions']);
    if (error) application.refuse(at, error.message, error.remedy ?? 'Correct it.');
    if (name === 'PrunePropagationPolicy' && value === 'orphan')
      application.refuse(
        at,
        'Orphaning is not supported: a deletion also deletes what the object owns.',
        'Remove it, or write Prune=false.',
      );
    options.set(name, value);
  }
  const keeps = (option: string): boolean => ['false', 'confirm'].includes(options.get(option) ?? '');
  const { finalizers = [], annotations = {} } = application.metadata;
  const { namespace } = application.spec.destination;
  return {
    prunes: !!automated?.prune && !keeps('Prune'),
    cascades:
      finalizers.some((name) => name.startsWith('resources-finalizer.argocd.argoproj.io')) &&
      !keeps('Delete') &&
      !forbidsPruning(annotations),
    namespaces:
      namespace && options.get('CreateNamespace') === 'true'
        ? createdNamespace(application, ['syncPolicy', 'syncOptions'], namespace, managedNamespaceMetadata)
        : [],
  };
}
