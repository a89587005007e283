import type { KubeObject } from '../../../model/object.ts';
import type { Scanner } from '../config.ts';
import { type ReportKind, reportGroup } from './kinds.ts';

// Only trimtab writes these reports, so the schemas name the parts that people query and leave the lists open.
const text = { type: 'string' };
const count = { type: 'integer', minimum: 0 };
const open = (description: string): object => ({
  description,
  type: 'object',
  'x-kubernetes-preserve-unknown-fields': true,
});
const listOf = (description: string): object => ({ description, type: 'array', items: open('One finding.') });
const mapOf = (description: string, values: object): object => ({
  description,
  type: 'object',
  additionalProperties: values,
});

const common = {
  updateTimestamp: { description: 'When the findings were made.', type: 'string', format: 'date-time' },
  scanner: mapOf('The name, vendor and version of the engine.', text),
  summary: mapOf('Exact totals, also when the list was cut.', count),
};
const image = {
  ...common,
  registry: mapOf("The image's registry.", text),
  artifact: mapOf("The image's repository, tag and digest.", text),
};
const checks = { ...common, checks: listOf('The checks that failed, the most severe first.') };
const report = (properties: object): object => ({ report: { type: 'object', properties } });

const column = (name: string, type: string, jsonPath: string, priority?: number): object => ({
  name,
  type,
  jsonPath,
  priority,
});
const counts = (...names: string[]): object[] =>
  names.map((name) => column(name, 'integer', `.report.summary.${name.toLowerCase()}Count`, 1));
const age = column('Age', 'date', '.metadata.creationTimestamp');
const scanner = column('Scanner', 'string', '.report.scanner.name');
const imageColumns = [
  column('Repository', 'string', '.report.artifact.repository'),
  column('Tag', 'string', '.report.artifact.tag'),
  scanner,
  age,
];
const severityColumns = counts('Critical', 'High', 'Medium', 'Low');
const audit = { fields: report(checks), columns: [scanner, age, ...severityColumns] };

const shapes: Record<Scanner, { fields: object; columns: object[] }> = {
  vulnerability: {
    fields: report({ ...image, os: open('The operating system.'), vulnerabilities: listOf('The most severe first.') }),
    columns: [...imageColumns, ...severityColumns, ...counts('Unknown')],
  },
  exposedSecret: {
    fields: report({ ...image, secrets: listOf('Where secrets were found, without their values.') }),
    columns: [...imageColumns, ...severityColumns],
  },
  sbom: {
    fields: report({ ...image, components: open('A CycloneDX document.') }),
    columns: [...imageColumns, ...counts('Components', 'Dependencies')],
  },
  configAudit: audit,
  rbacAssessment: audit,
  infraAssessment: audit,
  clusterCompliance: {
    fields: { spec: open('The standard and its controls.'), status: open('How each control fared.') },
    columns: [
      age,
      column('Fail', 'integer', '.status.summary.failCount', 1),
      column('Pass', 'integer', '.status.summary.passCount', 1),
    ],
  },
};

export function crdOf({ kind, plural, shortNames, namespaced, scanner }: ReportKind): KubeObject {
  const { fields, columns } = shapes[scanner];
  const version = {
    name: 'v1alpha1',
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: 'object', properties: fields } },
    additionalPrinterColumns: columns,
    ...(scanner === 'clusterCompliance' && { subresources: { status: {} } }),
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${reportGroup}` },
    spec: {
      group: reportGroup,
      names: { kind, plural, singular: kind.toLowerCase(), shortNames },
      scope: namespaced ? 'Namespaced' : 'Cluster',
      versions: [version],
    },
  };
}
