import { parseJson } from '../../model/json.ts';
import { describe } from '../../model/object.ts';
import { invalid, type Problem } from '../../model/problem.ts';
import { namespaceFilter, type Settings } from '../../model/settings.ts';
import { didYouMean } from '../../model/suggestion.ts';
import type { Declared, PlanContext } from '../../planner/module.ts';
import { checkCertificate } from './certificates/validate.ts';
import { checkDefaults } from './defaulting/validate.ts';
import { type Finding, finding, problemsOf } from './finding.ts';
import { findManifest } from './manifests.ts';
import { crdKind } from './names.ts';
import { type Registration, registrationsOf, type WebhookSpec } from './registration.ts';
import type { Definition } from './resources.ts';
import type { DeclaredRule } from './rules.ts';
import { isPlainGlob, nameLabel, requirementsOf, selects } from './scope.ts';

const conversionFields = ['conversionCRDs', 'conversionReviewVersions'];
const sharedFields = ['type', 'service', 'url', 'certificate'];

/** Beside a cluster, the planner also says what that has accepted. */
type Checked = Declared & Partial<Pick<PlanContext, 'isAccepted'>>;

export function validate(declared: Checked): Problem[] {
  // Plans show these declarations, and the agent reads them from its state. Any other message could quote a value.
  const encrypted = declared.declarations.filter(({ sensitive }) => sensitive);
  if (encrypted.length > 0) {
    return encrypted.map(({ kind, position }) =>
      invalid(`A ${kind} cannot be encrypted.`, position, 'Keep it in a file without SOPS.'),
    );
  }
  const registrations = registrationsOf(declared);
  return registrations.flatMap((registration, index) => {
    const { declaration, spec, defaults } = registration;
    const earlier = registrations.slice(0, index);
    return problemsOf(declaration, [
      ...(defaults ? checkDefaults(defaults) : checkWebhook(registration, earlier, declared)),
      ...(spec.type === 'Conversion' ? checkConversion(registration, declared) : checkScope(spec, declared.settings)),
      ...checkClashes(registration, earlier),
    ]);
  });
}

function checkWebhook(registration: Registration, earlier: Registration[], declared: Declared): Finding[] {
  const { spec, service } = registration;
  if (!spec.service === !spec.url || (spec.url && !URL.canParse(spec.url))) {
    return finding(true, ['url'], 'A webhook has either a service or a valid url.', 'Give exactly one of them.');
  }
  const fits = (field: string): boolean =>
    sharedFields.includes(field) ||
    (field === 'reinvocationPolicy'
      ? spec.type === 'Mutating'
      : conversionFields.includes(field) === (spec.type === 'Conversion'));
  const isOutside = service && !(service.namespace && namespaceFilter(declared.settings)(service.namespace));
  return [
    ...Object.keys(spec).flatMap((field) =>
      finding(!fits(field), [field], `${field} has no meaning in a ${spec.type} webhook.`, 'Remove it.'),
    ),
    ...finding(
      spec.type !== 'Conversion' && !spec.rules && !spec.kinds,
      [],
      'The webhook intercepts nothing.',
      'Give it rules or kinds.',
    ),
    ...finding(
      isOutside,
      ['service', 'namespace'],
      service?.namespace
        ? `The Service's namespace, ${service.namespace}, is outside the scope.`
        : 'The Service has no namespace.',
      'Name a namespace that the installation manages.',
    ),
    ...(spec.rules ?? []).flatMap(checkRule),
    ...(isOutside ? [] : checkCertificate(registration, earlier, declared)),
  ];
}

/** The API server accepts each of these, and then never matches it. Configurations are left to their policy. */
function checkRule({ apiGroups, apiVersions, resources }: DeclaredRule, index: number): Finding[] {
  const group = apiGroups.find((name) => /^(core|v1)$|\//.test(name));
  const version = apiVersions.find((name) => name.includes('/'));
  const kind = resources.find((name) => /[A-Z]/.test(name) && !/webhookconfiguration/i.test(name));
  const wrong = (name: string | undefined, field: string, what: string, remedy: string): Finding[] =>
    finding(name, ['rules', index, field], `"${name}" is not the name of a ${what}.`, remedy);
  return [
    ...wrong(group, 'apiGroups', 'group', 'Leave the version out, and write "" for the core group.'),
    ...wrong(version, 'apiVersions', 'version', 'Leave the group out.'),
    ...wrong(kind, 'resources', 'resource', 'Write the lower-case plural, or list it under kinds.'),
  ];
}

function checkScope(spec: WebhookSpec, settings: Settings): Finding[] {
  const { mode, targetNamespaces, excludeNamespaces } = settings;
  const byName = requirementsOf(spec, settings).filter(({ key }) => key === nameLabel);
  const listed = mode === 'AllNamespaces' ? byName.find(({ operator }) => operator === 'In')?.values : targetNamespaces;
  const isEmpty = listed
    ? !listed.some((name) => selects(byName, name) && namespaceFilter(settings)(name))
    : excludeNamespaces.some((glob) => /^\*+$/.test(glob));
  const glob = excludeNamespaces.find((one) => !isPlainGlob(one));
  return [
    ...finding(
      isEmpty,
      ['namespaceSelector'],
      'The webhook matches no namespace.',
      "Check the Installation's scope, namespaceSelector and includeKubeSystem.",
    ),
    ...finding(
      glob,
      [],
      `A webhook cannot express the excluded namespaces "${glob}".`,
      'Use only *, ?, [a-z] and {a,b} in excludeNamespaces.',
    ),
  ];
}

function checkConversion({ spec, targets, declaration }: Registration, declared: Checked): Finding[] {
  // An agent that cannot reach git plans with no manifests, and must still renew certificates.
  if (declared.manifests.length === 0 && declared.isAccepted?.(declaration)) return [];
  const { mode } = declared.settings;
  if (mode !== 'AllNamespaces') {
    const message = `Conversion affects every namespace, which ${mode} does not allow.`;
    return finding(true, ['type'], message, 'Move it to an installation in AllNamespaces.');
  }
  const crds = declared.manifests.filter(({ kind }) => kind === crdKind.kind).map(({ name }) => name);
  return [
    ...finding(!spec.conversionCRDs, ['type'], 'The webhook converts nothing.', 'List its CRDs in conversionCRDs.'),
    ...targets.flatMap(({ ref }, index) => {
      const at = ['conversionCRDs', index];
      const manifest = findManifest(declared, ref);
      if (!manifest) {
        return finding(
          true,
          at,
          `This repository declares no CRD ${ref.name}.`,
          didYouMean(ref.name, crds) ?? 'Add its manifest.',
        );
      }
      const { preserveUnknownFields, conversion } = parseJson<Partial<Definition>>(manifest.json).spec ?? {};
      const remedy = `Remove that from ${manifest.position.file}.`;
      return [
        ...finding(
          preserveUnknownFields,
          at,
          `${ref.name} sets spec.preserveUnknownFields, which rules out conversion.`,
          remedy,
        ),
        ...finding(conversion, at, `${ref.name} sets spec.conversion, which this Webhook also writes.`, remedy),
      ];
    }),
  ];
}

function checkClashes({ targets }: Registration, earlier: Registration[]): Finding[] {
  return targets.flatMap(({ id, ref }) => {
    const other = earlier.find((one) => one.targets.some((target) => target.id === id))?.declaration;
    return finding(
      other,
      [],
      `${other && describe(other)} already writes ${describe(ref)}.`,
      'Keep only one of the two.',
    );
  });
}
