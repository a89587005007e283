import { resolve } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { createFolder } from '../support/repository.ts';

const rules = resolve('deploy/alerts.yaml');
const series = (name: string, values: string, labels = '') => ({
  series: `trimtab_${name}{installation="prod"${labels}}`,
  values,
});
const well = [series('leader', '1x800'), series('interval_seconds', '60x800')];

const cases = {
  TrimtabAbsent: ['20m', [series('leader', '1x5 stale')]],
  TrimtabNoLeader: ['5m', [series('leader', '0x9', ',pod="a"'), series('leader', '0x9', ',pod="b"')]],
  TrimtabStalled: ['30m', [...well, series('last_full_pass_timestamp_seconds', '0x40')]],
  TrimtabErrors: ['11m', [series('errors', '1x20', ',area="git"')]],
  TrimtabUnhealthy: ['16m', [series('unhealthy', '2x20')]],
  TrimtabDrift: ['16m', [series('drifted_objects', '1x20')]],
  TrimtabFight: ['12m', [series('fights', '1 1 0 1 1 1 0 1x9', ',manager="scaler"')]],
  TrimtabAwaitsConsent: ['61m', [series('pending_steps', '3x70', ',reason="held"')]],
  TrimtabNotFollowingGit: ['13h', [series('suspended', '0x800'), series('pinned', '1x800')]],
  none: ['13h', [...well, series('last_full_pass_timestamp_seconds', '0+60x800'), series('errors', '0x800')]],
} as const;

test('promtool accepts the alert rules, and each fires for its own trouble alone', async () => {
  const checked = await execa('promtool', ['check', 'rules', rules]);
  expect(checked.stdout).toContain(`SUCCESS: ${Object.keys(cases).length - 1} rules found`);
  const tests = Object.entries(cases).map(([alert, [time, input]]) => ({
    interval: '1m',
    input_series: input,
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: time,
        exp_samples: alert === 'none' ? [] : [{ labels: `{alertname="${alert}"}`, value: 1 }],
      },
    ],
  }));
  const folder = createFolder({ 'test.yaml': { rule_files: [rules], tests } });
  expect((await execa('promtool', ['test', 'rules', 'test.yaml'], { cwd: folder.path })).stdout).toContain('SUCCESS');
});
