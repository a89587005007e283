import { writeFile } from 'node:fs/promises';
import { InvalidArgumentError, Option } from 'commander';
import type { CommandLine } from '../../../planner/module-commands.ts';
import { type Severity, severities } from '../severity.ts';

function parseSeverity(text: string): Severity {
  const severity = severities.find((known) => known === text.toUpperCase());
  if (!severity) throw new InvalidArgumentError(`Choose one of ${severities.join(', ')}.`);
  return severity;
}

export function addCommands({ program, withSource, withConnection, withExamples, load }: CommandLine): void {
  const scan = withConnection(withSource(program.command('scan')))
    .description('Run the enabled scanners once, and write the reports')
    .addOption(
      new Option('--format <format>', 'how to print the findings').choices(['text', 'json', 'sarif']).default('text'),
    )
    .option('--fail-on <severity>', 'exit with 4 if a finding is this severe or worse', parseSeverity)
    .option('--dry-run', 'print the findings, and write nothing to the cluster')
    .action(async (path, options) => (await import('./scan.ts')).scanAction(path, options, await load()));
  withExamples(scan, ['scan clusters/prod', 'scan --fail-on HIGH', 'scan --dry-run --format sarif > findings.sarif']);

  const report = withConnection(program.command('report <kind/name>'))
    .description('Print a scan report whole, also where the stored one was cut')
    .option('-n, --namespace <name>', "the report's namespace")
    .option('--state-namespace <name>', "the installation's own namespace, if it is not trimtab-system")
    .addOption(new Option('--format <format>', 'how to print it').choices(['yaml', 'json']).default('yaml'))
    .action(async (name, options) => (await import('./report.ts')).reportAction(name, options));
  withExamples(report, ['report vuln/replicaset-web-app -n shop', 'report compliance/k8s-cis-1.23 --format json']);

  program
    .command('scan-idle-program <path>', { hidden: true })
    .description('Writes the program that keeps an image running while it is scanned on its node')
    .action(async (path) => {
      const { idleProgram } = await import('../runners/idle-program.ts');
      await writeFile(path, idleProgram(process.arch), { mode: 0o755 });
    });

  program
    .command('scan-worker [bytes]', { hidden: true })
    .description('What a scan Job runs: without an argument it waits, and with one it does a task')
    .action(async (bytes) => (await import('./scan-worker.ts')).scanWorkerAction(bytes));
}
