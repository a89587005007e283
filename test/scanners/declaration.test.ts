import { expect, test } from 'vitest';
import { installation } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

test('validate tells every fault of a declaration, with its place', async () => {
  const { path } = createFolder({
    'installation.yaml': installation('prod'),
    'checks/bare.rego': 'package user.bare\n\ndeny contains "no" if { true }\n',
    'checks/library.rego': 'package lib.names\n\nshort(name) if { count(name) < 5 }\n',
    'scanners.yaml': `apiVersion: trimtab.dev/v1
kind: Scanners
metadata: {name: default}
spec:
  timeout: 0s
  customChecks: [checks, missing]
  compliance: {cron: every day}
  exceptions:
    - {id: KSV001, reason: Needs sudo., expires: 2027-02-30}
  trivy: {server: {url: "http://trivy.test"}, database: {path: /db}}
  reports: {labels: {team: two words}}
  resources: {limits: {cpu: 50m}}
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
    /scanners.yaml:10:\d+: The advisories have more than one source/,
    /scanners.yaml:14\S* An installation has only one Scanners/,
    /scanners.yaml:11:\d+: "two words" is not a label value/,
    /scanners.yaml:12:\d+: A Job would request more CPU than its limit/,
    /checks\/bare.rego:1: Trivy would not run this check/,
  ]) {
    expect(stdout + stderr).toMatch(fault);
  }
  expect(stdout + stderr).not.toContain('library.rego');
});
