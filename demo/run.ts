// Takes examples/ through trimtab's main job, on a real API server. Every command is checked, so this is also a test.
import colors from 'picocolors';
import { type Stage, setStage, until } from './stage.ts';

const prod = 'examples/clusters/prod';
const web = 'examples/base/web.yaml';

function say(text: string) {
  console.log(`\n${colors.bold(text)}`);
}

async function byHand({ trimtab, kubectl, edit, repository }: Stage) {
  say('2. One plan covers manifests, a Helm chart, a webhook and its certificate, dogus, scanners and Cloud Armor.');
  await trimtab('validate examples');
  await trimtab(`plan ${prod}`, { lines: 60 });

  say('3. Applying runs those steps, in order. The next plan is empty.');
  await trimtab(`apply ${prod} --yes`, { lines: 8 });
  await kubectl('get deployments');
  await trimtab(`plan ${prod} --detailed-exitcode`);

  say('4. A scan finds what is wrong with the running images. The advisories are made up.');
  await trimtab(`scan ${prod} --fail-on HIGH`, { status: 4 });

  say('5. A policy denies a change before it is committed.');
  edit(web, 'web:1.0', 'web:latest');
  await trimtab(`plan ${prod}`, { status: 4 });
  repository.git('checkout', '--', web);

  say('6. A hand edit shows as drift, with who made it.');
  await kubectl('set env deployment/web DEBUG=true');
  await trimtab(`plan ${prod} --detailed-exitcode`, { status: 2 });
}

async function byAgent({ start, trimtab, kubectl, edit, repository }: Stage) {
  say('7. The agent undoes the hand edit.');
  start(`agent --repo ${repository.path} --path ${prod}`);
  const webHas = async (text: string) => (await kubectl('get deployment web -o json', { quiet: true })).includes(text);
  await until('the agent to undo the edit', async () => !(await webHas('DEBUG')));
  await kubectl('set env deployment/web --list');

  say('8. It picks up a new commit.');
  edit(web, 'web:1.0', 'web:1.1');
  await trimtab(`status --wait ${repository.commit({}, 'Update the web shop')} --timeout 2m`);
  await kubectl('get deployment web -o wide');
  await trimtab('history');

  say('9. It also answers the Defaults webhook, here with minReadySeconds.');
  const create = 'create deployment scratch --image=scratch --dry-run=server -o jsonpath={.spec.minReadySeconds}';
  await until('the Defaults webhook', async () => (await kubectl(create, { quiet: true })) !== '');
  await kubectl(create);
}

const stops: (() => Promise<unknown>)[] = [];
try {
  say('1. A throwaway cluster.');
  const stage = await setStage((stop) => stops.unshift(stop));
  await byHand(stage);
  await byAgent(stage);
  say('Done. To go on by yourself, see examples/README.md.');
} finally {
  for (const stop of stops) await stop();
}
