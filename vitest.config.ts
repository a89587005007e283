import { defineConfig } from 'vitest/config';

const patient = { testTimeout: 120_000, hookTimeout: 300_000, expect: { poll: { timeout: 30_000, interval: 100 } } };
const suite = (name: string, include: string, more = {}) => ({
  test: { name, include: [include], ...patient, ...more },
});

export default defineConfig({
  test: {
    // Most test time is spent waiting for a server, so one more worker than cores still pays.
    maxWorkers: 3,
    projects: [
      suite('main', 'test/**/*.test.ts', { exclude: ['test/cluster/**', 'test/upstream/**'] }),
      suite('cluster', 'test/cluster/**/*.test.ts', { testTimeout: 300_000 }),
      suite('upstream', 'test/upstream/**/*.test.ts'),
    ],
  },
});
