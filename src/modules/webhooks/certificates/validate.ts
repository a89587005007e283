import { sameJson } from '../../../model/json.ts';
import { describe } from '../../../model/object.ts';
import { namespaceFilter } from '../../../model/settings.ts';
import { isState } from '../../../planner/desired/scope.ts';
import type { Declared } from '../../../planner/module.ts';
import { errorIf, type FieldError } from '../field-error.ts';
import { findManifest } from '../manifests.ts';
import { coreRef } from '../names.ts';
import type { Registration } from '../registration.ts';
import { type CertificateTerms, certificateId, termsOf } from './request.ts';

const fieldsOf: Record<CertificateTerms['source'], string[]> = {
  trimtab: ['name', 'namespace', 'validity', 'renewBefore', 'restart'],
  secret: ['name', 'namespace', 'caKey'],
  'cert-manager': ['name', 'namespace'],
  system: [],
};
const tenYears = 3650 * 86_400_000;

export function checkCertificate(
  registration: Registration,
  earlier: Registration[],
  declared: Declared,
): FieldError[] {
  const { settings } = declared;
  const { source: _, ...written } = registration.spec.certificate ?? {};
  const terms = termsOf(registration, settings);
  const { source, namespace, validity, renewBefore } = terms;
  const wrong = (isWrong: unknown, field: string, message: string, remedy: string): FieldError[] =>
    errorIf(isWrong, ['certificate', field], message, remedy);
  const misplaced = Object.keys(written).flatMap((field) =>
    wrong(
      !fieldsOf[source].includes(field),
      field,
      `${field} has no meaning when the source is ${source}.`,
      'Remove it, or set source.',
    ),
  );
  if (source === 'system') return misplaced;

  const secret = coreRef('Secret', terms);
  const manifest = source === 'trimtab' ? findManifest(declared, secret) : undefined;
  const rival = earlier.find((one) => {
    const theirs = termsOf(one, settings);
    return certificateId(theirs) === certificateId(terms) && !sameJson(theirs, terms);
  });
  return [
    ...misplaced,
    ...wrong(
      source !== 'trimtab' && !written.name,
      'source',
      `The source ${source} needs a name.`,
      'Add certificate.name.',
    ),
    ...wrong(
      !namespace || !namespaceFilter(settings)(namespace),
      'namespace',
      'The certificate has no namespace inside the scope.',
      'Name one in certificate.namespace.',
    ),
    ...wrong(isState(secret), 'name', `${describe(secret)} is reserved for trimtab's state.`, 'Choose another name.'),
    ...wrong(validity > tenYears, 'validity', 'A certificate lasts ten years at most.', 'Shorten validity.'),
    ...wrong(
      renewBefore <= 0 || renewBefore >= validity,
      'renewBefore',
      'renewBefore must be above zero and below validity.',
      'Make renewBefore longer than zero and shorter than validity.',
    ),
    ...wrong(
      manifest,
      'name',
      `trimtab issues ${describe(secret)}, but ${manifest?.position.file} declares it too.`,
      'Remove that manifest, or set certificate.source to "secret".',
    ),
    ...wrong(
      rival,
      'name',
      `${rival && describe(rival.declaration)} uses the same certificate with other settings.`,
      'Make the settings equal, or give each its own certificate.name.',
    ),
  ];
}
