import { Counter, Gauge, type Registry } from 'prom-client';
import { countOf } from './compliance/compliance.ts';
import type { Config, Scanner } from './config.ts';
import type { Check, ExposedSecret, Vulnerability } from './findings.ts';
import type { Entry } from './scan/context.ts';
import type { Outcome } from './scan/session.ts';
import { severities } from './severity.ts';

type Labels = Record<string, string>;
type Sample = [Labels, number];
type Series = (outcome: Outcome) => Sample[] | Promise<Sample[]>;

const capitalized = (word: string): string => word.charAt(0) + word.slice(1).toLowerCase();

/** Of the cluster-scoped reports, trivy-operator lists the findings of none. */
const isCounted = ({ report }: Entry): boolean => report.namespace !== undefined;

/** trivy-operator's gauges, by their names after `trivy_`. */
function reportSeries({ reports, detailedMetrics }: Config): Record<string, Series> {
  const labelsOf = ({ report, subject, container }: Entry): Labels => ({
    namespace: subject.namespace ?? '',
    name: report.name,
    resource_kind: subject.kind,
    resource_name: subject.name,
    ...(container && {
      container_name: container.name,
      image_registry: container.image.registry,
      image_repository: container.image.repository,
      image_tag: container.image.tag ?? '',
      image_digest: container.image.digest ?? '',
    }),
    ...Object.fromEntries(
      reports.copyLabels.map((key) => [`k8s_label_${key.replace(/\W/g, '_')}`, subject.labels[key] ?? '']),
    ),
  });
  const totals =
    (kind: RegExp): Series =>
    ({ entries }) =>
      entries
        .filter(({ report }) => kind.test(report.kind))
        .flatMap((entry) =>
          severities
            .filter((severity) => severity !== 'UNKNOWN' || entry.scanner === 'vulnerability')
            .map(
              (severity): Sample => [
                { ...labelsOf(entry), severity: capitalized(severity) },
                entry.note.totals?.[severity] ?? 0,
              ],
            ),
        );
  const each =
    <Finding>(scanner: Scanner, more: (finding: Finding) => Labels): Series =>
    async ({ entries }) => {
      const samples: Sample[] = [];
      for (const entry of entries.filter((its) => its.scanner === scanner && isCounted(its))) {
        for (const finding of await entry.findings().catch(() => [])) {
          samples.push([
            { ...labelsOf(entry), severity: capitalized(finding.severity), ...more(finding as Finding) },
            1,
          ]);
        }
      }
      return samples;
    };
  const checks = (scanner: Scanner, prefix: string): Series =>
    each(scanner, ({ checkID: id, title, description, category }: Check) => {
      const labels = Object.entries({ id, title, description, category, success: 'false' });
      return Object.fromEntries(labels.map(([name, value]) => [`${prefix}_${name}`, value]));
    });

  const detailed: Record<Config['detailedMetrics'][number], Series> = {
    vulnerability_id: each('vulnerability', vulnerabilityLabels),
    exposedsecrets_info: each('exposedSecret', secretLabels),
    configaudits_info: checks('configAudit', 'config_audit'),
    rbacassessments_info: checks('rbacAssessment', 'rbac_assessment'),
    infraassessments_info: checks('infraAssessment', 'infra_assessment'),
    image_info: ({ entries }) =>
      entries
        .filter((entry) => entry.scanner === 'vulnerability' && isCounted(entry))
        .map((entry) => [{ ...labelsOf(entry), ...osLabels(entry) }, 1]),
    compliance_info: controlSamples,
  };
  return {
    image_vulnerabilities: totals(/^Vulnerability/),
    image_exposedsecrets: totals(/^ExposedSecret/),
    resource_configaudits: totals(/^ConfigAudit/),
    role_rbacassessments: totals(/^Rbac/),
    clusterrole_clusterrbacassessments: totals(/^ClusterRbac/),
    resource_infraassessments: totals(/^Infra/),
    cluster_compliance: ({ compliance }) =>
      compliance.flatMap((result) =>
        (['PASS', 'FAIL'] as const).map(
          (status): Sample => [
            { title: result.title, description: result.description, status: capitalized(status) },
            countOf(result, status),
          ],
        ),
      ),
    ...Object.fromEntries(detailedMetrics.map((name) => [name, detailed[name]])),
  };
}

function vulnerabilityLabels(finding: Vulnerability): Labels {
  return {
    vuln_id: finding.vulnerabilityID,
    vuln_title: finding.title,
    vuln_score: String(finding.score ?? ''),
    resource: finding.resource,
    installed_version: finding.installedVersion,
    fixed_version: finding.fixedVersion,
    published_date: finding.publishedDate,
    last_modified_date: finding.lastModifiedDate,
    package_type: finding.packageType ?? '',
    pkg_path: finding.packagePath ?? '',
    target: finding.target ?? '',
    class: finding.class ?? '',
  };
}

function secretLabels({ category, ruleID, target, title }: ExposedSecret): Labels {
  return { secret_category: category, secret_rule_id: ruleID, secret_target: target, secret_title: title };
}

function osLabels({ container }: Entry): Labels {
  const { family = '', name = '', eosl } = container?.os ?? {};
  return { image_os_family: family, image_os_name: name, image_os_eosl: eosl ? 'true' : '' };
}

function controlSamples({ compliance }: Outcome): Sample[] {
  return compliance.flatMap(({ title, description, controls }) =>
    controls
      .filter(({ status }) => status === 'PASS' || status === 'FAIL')
      .map(
        ({ id, name, status, severity, totalFail }): Sample => [
          { title, description, compliance_id: id, compliance_name: name, status: capitalized(status), severity },
          totalFail || 1,
        ],
      ),
  );
}

function gapSamples({ gaps }: Outcome): Sample[] {
  return gaps.map(({ stage, type, about }) => [
    { stage, outcome: type, kind: about.kind, namespace: about.namespace ?? '', name: about.name },
    1,
  ]);
}

export interface ScanMetrics {
  runs: Counter<'task' | 'outcome'>;
  broadcasts: Counter<'outcome'>;
  remove(): void;
}

/** The gauges are worked out from the latest outcome when they are scraped. */
export function registerMetrics(registry: Registry, config: Config, latest: () => Outcome | undefined): ScanMetrics {
  const names: string[] = [];
  const gauge = (name: string, help: string, series: Series): void => {
    names.push(name);
    const get = async (): Promise<object> => {
      const outcome = latest();
      const samples = outcome ? await series(outcome) : [];
      // A finding in two files of one image has the same labels twice, which Prometheus refuses.
      const distinct = new Map(samples.map(([labels, value]) => [Object.values(labels).join('\0'), { labels, value }]));
      return { name, help, type: 'gauge', aggregator: 'sum', values: [...distinct.values()] };
    };
    // A Gauge would keep every series between scrapes, and wants its label names in advance.
    Object.assign(new Gauge({ name, help, registers: [registry] }), { get });
  };
  const counter = <Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> => {
    names.push(name);
    return new Counter({ name, help, labelNames, registers: [registry] });
  };

  for (const [name, series] of Object.entries(reportSeries(config))) {
    gauge(`trivy_${name}`, 'From the scan reports, as trivy-operator gives it.', series);
  }
  gauge('trimtab_scan_gap', 'Something whose scan failed or was skipped.', gapSamples);
  gauge('trimtab_scans_pending', 'Images and objects that wait for a scan.', ({ pending }) => [[{}, pending]]);
  return {
    runs: counter('trimtab_scan_runs_total', 'Scans, by task and outcome.', ['task', 'outcome']),
    broadcasts: counter('trimtab_scan_broadcasts_total', 'Payloads for the broadcast webhook.', ['outcome']),
    remove() {
      for (const name of names) registry.removeSingleMetric(name);
    },
  };
}
