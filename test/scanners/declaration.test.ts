import { expect, test } from 'vitest';
import { installation } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

test('validate tells every fault of a declaration, with its place', async () => {
  const { path } = createFolder({
    'installation.yaml': installation('prod'),
    'checks/bare.rego': 'package user.bare\n\ndeny contains "no" if { true }\n',
    'checks/library.rego': 'package lib.names\n\nshort(name) if { count(name) < 5 }\n',
    'vex/csaf.json': '{"document": {"category": "csaf_vex"}}',
    'vex/silent.json': `{"@context": "https://openvex.dev/ns/v0.2.0", "statements": [
      {"vulnerability": {"name": "CVE-1"}, "status": "not_affected"}]}`,
    'scanners.yaml': `apiVersion: trimtab.dev/v1
kind: Scanners
metadata: {name: default}
spec:
  timeout: 0s
  customChecks: [checks, missing]
  compliance: {cron: every day, custom: [{id: k8s-nsa-1.0, title: A, controls: [{id: a, name: A, severity: LOW, checks: [KSV-999]}]}]}
  exceptions:
    - {id: KSV001, reason: Needs sudo., expires: 2027-02-30}
  trivy: {server: {url: "http://trivy.test"}, database: {path: /db}, caBundle: {}, mirrors: {hub: [a.test]}, sbomSources: [oci]}
  reports: {labels: {team: two words}}
  resources: {limits: {cpu: 50m, ephemeral-storage: 512Mi}}
  vex: [vex, none.json]
---
apiVersion: trimtab.dev/v1
kind: Scanners
metadata: {name: second}
spec: {}
`,
  });
  const { exitCode, stdout, stderr } = await trimtab(['validate', path]);
  expect(exitCode).toBe(1);
  for (const fault of [
    /scanners.yaml:5:\d+: timeout is under a second/,
    /scanners.yaml:6:\d+: There is no Rego file at "missing"/,
    /scanners.yaml:7:\d+: The schedule is not valid/,
    /scanners.yaml:9:\d+: 2027-02-30 is not a date/,
    /scanners.yaml:10:\d+: More than one vulnerability database is configured/,
    /scanners.yaml:15\S* An installation has only one Scanners/,
    /scanners.yaml:11:\d+: "two words" is not a label value/,
    /scanners.yaml:12:\d+: A Job would request more CPU than its limit/,
    /scanners.yaml:12:\d+: A Job would request more disk than its limit/,
    /scanners.yaml:7:\d+: There is already a standard "k8s-nsa-1.0"/,
    /scanners.yaml:7:\d+: No audit runs a check "KSV-999"/,
    /scanners.yaml:10:\d+: The CAs need exactly one source/,
    /scanners.yaml:10:\d+: "hub" is not a registry's host/,
    /scanners.yaml:10:\d+: The layers of an image with a published SBOM are not read/,
    /scanners.yaml:13:\d+: There is no OpenVEX file at "none.json"/,
    /vex\/csaf.json:1: The file is no OpenVEX document/,
    /vex\/silent.json:2:\d+: The statement does not say why/,
    /checks\/bare.rego:1: Trivy would not run this check/,
  ]) {
    expect(stdout + stderr).toMatch(fault);
  }
  expect(stdout + stderr).not.toContain('library.rego');
});
