import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const patient = { testTimeout: 120_000, hookTimeout: 300_000, expect: { poll: { timeout: 30_000, interval: 200 } } };
/** The servers and workers spend much of their time collecting garbage, which memory spares them. */
const roomy = { env: { GOGC: '400' }, execArgv: ['--max-semi-space-size=64'] };
const suite = (name: string, include: string, more = {}) => ({
  test: { name, include: [include], ...patient, ...roomy, ...more },
});

/** These are quick, and need no build, no server and no other program. They are part of `main` too. */
const unit = [
  'test/unit/**/*.test.ts',
  'test/agent/window.test.ts',
  'test/charts/{pattern,registries,declarations}.test.ts',
  'test/docs/links.test.ts',
  'test/fuzz/{artifacts,references,rules,stored,streams,time}.test.ts',
  'test/render/*.test.ts',
  'test/review/unreviewed.test.ts',
  'test/scanners/{compliance,credentials,targets}.test.ts',
  'test/webhooks/{defaulting,validate}.test.ts',
];

/** It watches which modules get loaded. */
const needsOwnModules = 'test/unit/health/loading.test.ts';

/** Vitest starts the largest files first. These are small but take minutes, and would run alone at the end. */
const slow = /test\/(faults|upgrade|demo)\/|convergence|gitea|cluster\/(dogus|first-steps|upgrade)/;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isSlow = ({ moduleId }: TestSpecification) => Number(slow.test(moduleId));
    return (await super.sort(files)).sort((left, right) => isSlow(right) - isSlow(left));
  }
}

export default defineConfig({
  test: {
    sequence: { sequencer: SlowFirst },
    // Most test time is spent waiting for a server, so one more worker than cores still pays.
    maxWorkers: 3,
    projects: [
      suite('main', 'test/**/*.test.ts', { exclude: ['test/cluster/**', 'test/upstream/**'] }),
      // Loading the source anew for each file would take as long as the tests do.
      { test: { name: 'unit', include: unit, exclude: [needsOwnModules], isolate: false, ...patient } },
      suite('cluster', 'test/cluster/**/*.test.ts', { testTimeout: 300_000 }),
      suite('upstream', 'test/upstream/**/*.test.ts'),
    ],
  },
});
