import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser, Locator, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Stage, setStage } from '../../demo/stage.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { renderPlanHtml } from '../../src/render/plan-html.ts';
import { launchChromium, openPage } from '../support/browser.ts';
import { largePlan } from '../support/large-plan.ts';
import { storeAsPending } from '../support/large-state.ts';
import { policy } from '../support/manifests.ts';
import { region, runCopied, tab, textOf } from '../support/page.ts';
import { createFolder } from '../support/repository.ts';
import { startTunnel } from '../support/tunnel.ts';
import { addressOf } from '../support/ui.ts';

const prod = 'examples/clusters/prod';
const web = 'examples/base/web.yaml';
const markup = '</script><img src=x onerror=alert(1)>';
const claim = `---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`;
const settings = `---
apiVersion: v1
kind: ConfigMap
metadata: {name: web-settings}
data: {motto: "${markup}\\u202e"}
`;

const stops: (() => Promise<unknown>)[] = [];
let stage: Stage;
let browser: Browser;

beforeAll(async () => {
  [stage, browser] = await Promise.all([setStage((stop) => stops.unshift(stop)), launchChromium()]);
  stops.unshift(() => browser.close());
});
afterAll(async () => {
  for (const stop of stops) await stop();
});

const fileUrl = (folder: string) => pathToFileURL(join(folder, 'plan.html')).href;

/** Searches for all the words of each of a list's first rows at once, which must leave that row. */
async function expectRowsFound(page: Page, rows: Locator) {
  await rows.first().waitFor();
  // A time may change between reading and searching.
  const withoutTimes = (text: string) =>
    text
      .replace(/just now|\d+ \w+ ago/g, '')
      .replace(/\s+/g, ' ')
      .trim();
  const texts = async () => (await rows.allInnerTexts()).map(withoutTimes);
  for (const text of (await texts()).slice(0, 4)) {
    await page.getByRole('searchbox').fill(`${text} absent-word`);
    await expect.poll(texts).toEqual([]);
    await page.getByRole('searchbox').fill(text);
    await expect.poll(texts).toContain(text);
  }
  await page.getByRole('searchbox').fill('');
}

/** The text that the search has marked. */
const marked = (page: Page) =>
  page.evaluate<string[]>(
    "[...CSS.highlights.get('found')].map((range) => range.startContainer.data.slice(range.startOffset, range.endOffset))",
  );

/** Searches for each word that is on the screen, which must then be there and marked. */
async function expectEveryWordFound(page: Page) {
  const missed = await page.evaluate<string[]>(`(async () => {
    const input = document.querySelector('input[type=search]');
    const type = (value) => Object.assign(input, { value }).dispatchEvent(new Event('input'));
    const pause = () => new Promise((resolve) => setTimeout(resolve));
    const isFound = () => CSS.highlights.get('found').size > 0 && !document.querySelector('.unmatched');
    const shown = [...document.querySelectorAll('header.top, main')].map(({ innerText }) => innerText).join(' ');
    const words = new Set(shown.toLowerCase().match(/\\b[a-z]{3,}\\b/g));
    const missed = [];
    for (const word of words) {
      if (/^(just|now|minutes?|ago)$/.test(word)) continue;
      type(word);
      await pause();
      for (const end = Date.now() + 3000; !isFound() && Date.now() < end; ) await pause();
      if (!isFound()) missed.push(word);
    }
    type('');
    return words.size > 15 ? missed : ['too few words'];
  })()`);
  expect(missed).toEqual([]);
}

/** What the live page and the file must both show of the commit below. */
async function expectPlanView(page: Page) {
  await textOf(page.getByRole('main')).toContain('1 step held by data-loss PersistentVolumeClaim shop/uploads');
  await textOf(page.locator('mark')).toContain('1.0 1.1');
  await region(page, 'Dependencies').getByRole('link', { name: 'web-settings' }).press('Enter');
  await textOf(page.locator('summary:focus')).toContain('ConfigMap shop/web-settings');
  const chosen = page.locator('details[aria-current=true]');
  await textOf(chosen).toContain('Needed by Deployment shop/web');
  await textOf(chosen).toContain(`${markup}\\u202e`);
  expect(await page.locator('main img').count()).toBe(0);

  await page.keyboard.press('Enter');
  await textOf(chosen).not.toContain('motto');
  await page.keyboard.type('/ONERROR');
  await textOf(page.locator('summary b')).toBe('shop/web-settings');
  await page.keyboard.press('Escape');
  await page.getByRole('link', { name: '1 held' }).click();
  await textOf(page.locator('summary b')).toBe('shop/uploads');
  await page.goBack();
  await textOf(page.locator('summary b')).toContain('shop/web');
}

describe('the example installation', () => {
  let page: Page;
  let faults: string[];
  let agent: ReturnType<Stage['start']>;
  let ui: ReturnType<Stage['start']>;
  let original: string;

  beforeAll(async () => {
    const { repository, edit, trimtab, start } = stage;
    original = repository.read(web);
    edit(`${prod}/installation.yaml`, 'interval: 2s', 'interval: 2s, approval: manual');
    edit('examples/base/kustomization.yaml', '- defaults.yaml', '');
    edit(`${prod}/kustomization.yaml`, 'resources:', 'resources:\n  - reserved.yaml');
    const reserved = policy('reserved-names', 'deny', 'step.target.name == "reserved"');
    repository.commit({ [web]: original + claim, [`${prod}/reserved.yaml`]: reserved });
    await trimtab(`apply ${prod} --yes`, { lines: 2 });
    ui = start('ui');
    ({ page, faults } = await openPage(browser, await addressOf(ui)));
  });

  test('goes from unknown to synced when an agent starts', async () => {
    await textOf(page.getByRole('main')).toContain('No agent is running');
    await textOf(page.getByRole('status')).toBe('prod sync unknown health unknown');
    agent = stage.start(`agent --repo ${stage.repository.path} --path ${prod}`);
    await textOf(page.getByRole('status')).toContain('prod synced');
  });

  test.each([
    ['Objects', /Deployment shop\/web healthy/],
    ['Node policies', /game-servers healthy 3 of 3 nodes .* game-2 protected projects\S+\/edge game-servers/],
    ['Webhooks', /orders\.shop\.example\.com healthy Validating Fail .* expires in 89 days/],
    ['Dogus', /wiki healthy 2\.3\.0-1 2\.3\.0-1 shop builtin/],
  ])('shows %s', async (name, expected) => {
    await tab(page, name).click();
    await textOf(page.getByRole('table')).toMatch(expected);
  });

  test('shows findings as they are reported, and finds the workloads that have one', async () => {
    await tab(page, 'Findings').click();
    await stage.trimtab(`scan ${prod}`, { lines: 2 });
    await textOf(page.getByRole('navigation', { name: 'Filters' })).toBe('1 critical 1 high 1 low');
    await tab(page, 'Overview').click();
    await page.getByRole('searchbox').fill('cve-2099-0001');
    await region(page, 'Findings by workload').getByRole('link', { name: 'shop/web-' }).click();
    await textOf(region(page, 'Findings').locator('tbody')).toMatch(
      /^CVE-2099-0001 .* critical libkeel 1\.2\.3-r0 .* Fixed in 1\.2\.4-r0$/,
    );
    await page.getByRole('searchbox').fill('');
  });

  test('calls protection unknown while the cloud cannot be read', async () => {
    const faults = `${stage.env.TRIMTAB_COMPUTE_ENDPOINT}/stand-in/faults`;
    await fetch(faults, { method: 'POST', body: JSON.stringify({ type: 'refuse', status: 403, reason: 'forbidden' }) });
    await tab(page, 'Overview').click();
    await textOf(page.locator('.tiles')).toContain('Node policies unknown');
    await textOf(page.getByRole('main')).not.toContain('0 of 3');
    await page.getByRole('searchbox').fill('cannot read VM');
    await textOf(page.getByRole('alert')).toContain('Cannot read the VM');
    await page.getByRole('searchbox').fill('');
    await tab(page, 'Node policies').click();
    await textOf(page.getByRole('table')).toMatch(
      /unknown for 3 of 3 nodes .* game-1 unknown Compute Engine could not/,
    );
    await fetch(faults, { method: 'DELETE' });
    await textOf(page.getByRole('table')).toContain('game-1 protected');
  });

  test.each(['Objects', 'History', 'Findings', 'Node policies', 'Webhooks', 'Dogus'])(
    'finds a row of %s by the words that it shows',
    async (name) => {
      await tab(page, name).click();
      await textOf(page.locator('[aria-current=page]')).toContain(name);
      await expectRowsFound(page, page.locator('tbody tr'));
      if (['History', 'Findings'].includes(name)) await expectEveryWordFound(page);
    },
  );

  test('shows the plan of a new commit, with its graph and diffs, to the keyboard too', async () => {
    await tab(page, 'Plan').click();
    await textOf(page.getByRole('main')).toContain('No plan is waiting');
    const changed = original.replace('web:1.0', 'web:1.1\n          envFrom: [{configMapRef: {name: web-settings}}]');
    const commit = stage.repository.commit({ [web]: changed + settings });
    await textOf(page.getByRole('main')).toContain(`Commit ${commit.slice(0, 8)} waits for approval`);
    await expectPlanView(page);
    await expectRowsFound(page, page.locator('summary'));
  });

  test('finds headings, buttons and the links between steps', async () => {
    await expectEveryWordFound(page);
    await page.getByRole('searchbox').fill('needs web-settings');
    await textOf(page.locator('summary b')).toBe('shop/web');
    await page.getByRole('searchbox').fill('expand uploads');
    await page.reload();
    await textOf(page.locator('summary b')).toBe('shop/uploads');
    await textOf(page.locator('.outside')).toMatch(/: expand$/);
    expect(await marked(page)).toContain('Expand');
    await page.getByRole('searchbox').fill('');
    await tab(page, 'Overview').click();
    await region(page, 'Installation').waitFor();
    await expectEveryWordFound(page);
    await tab(page, 'Plan').click();
  });

  test('writes the same view to a file that works offline', async () => {
    await stage.trimtab(`plan ${prod} --out plan.html`, { lines: 2 });
    const file = await openPage(browser, fileUrl(stage.repository.path), { offline: true });
    await expectPlanView(file.page);
    expect(file.faults).toEqual([]);
    const plain = await openPage(browser, fileUrl(stage.repository.path), { javaScriptEnabled: false });
    expect(await plain.page.locator('pre').innerText()).toContain(markup);
  });

  test('fits a phone, and follows the dark theme', async () => {
    const phone = await openPage(browser, page.url(), { viewport: { width: 360, height: 740 }, colorScheme: 'dark' });
    for (const name of ['Dogus', 'Overview', 'Plan', 'Objects', 'History', 'Findings', 'Node policies', 'Webhooks']) {
      await tab(phone.page, name).click();
      await textOf(phone.page.locator('[aria-current=page]')).toContain(name);
      expect(await phone.page.evaluate('document.documentElement.scrollWidth'), name).toBe(360);
    }
    const background = 'getComputedStyle(document.body).backgroundColor';
    expect([await page.evaluate(background), await phone.page.evaluate(background)]).toEqual([
      'rgb(245, 246, 248)',
      'rgb(13, 16, 21)',
    ]);
    await tab(phone.page, 'Objects').click();
    await phone.page.getByRole('link', { name: 'Deployment shop/web', exact: true }).click();
    await textOf(region(phone.page, 'Children')).toMatch(/Deployment shop\/web healthy ReplicaSet .* Pod /);
    expect(await phone.page.evaluate('document.documentElement.scrollWidth')).toBe(360);
    await phone.page.close();
  });

  test('hands out a command that approves the plan, which then is in the history', async () => {
    expect((await runCopied(page)).command).toMatch(
      /^trimtab approve \w{12} --installation=prod --namespace=\S+ --context=/,
    );
    await textOf(page.getByRole('main')).toContain('No plan is waiting');
    await tab(page, 'History').click();
    await page.getByRole('row', { name: 'allowed by' }).getByRole('link').first().click();
    await textOf(region(page, 'Steps')).toContain('ConfigMap shop/web-settings');
    await textOf(page.getByRole('main')).not.toContain('held');
    expect(faults).toEqual([]);
  });

  test('hands out a command that lifts a denial, and then no longer asks for approval', async () => {
    await tab(page, 'Plan').click();
    const commit = stage.repository.commit({
      [web]: stage.repository.read(web) + settings.replace('web-settings', 'reserved'),
    });
    await textOf(page.getByRole('main')).toContain(`Commit ${commit.slice(0, 8)} is denied`);
    // Without an agent, the status stays as it was before the approval.
    await agent.stop();
    await page.getByRole('textbox', { name: 'Reason' }).pressSequentially("it's $HOME/1");
    expect((await runCopied(page)).command).toContain('--allow=reserved-names');
    await textOf(page.getByRole('main')).toMatch(/is approved .* Approved by .*: it's \$HOME\/1/);
    await textOf(page.getByRole('main')).not.toMatch(/approval|denied|trimtab approve/);
    await tab(page, 'Overview').click();
    await textOf(page.getByRole('main')).toMatch(/is approved .* Review the plan/);
    await textOf(page.getByRole('main')).not.toContain('denies');
  });

  test('warns within 15 s when the cluster or its own server falls silent, and is live again afterwards', async () => {
    const config = readFileSync(stage.env.KUBECONFIG!, 'utf8');
    const port = /127\.0\.0\.1:(\d+)/.exec(config)![1]!;
    const address = new URL(page.url());
    const [vpn, ssh] = await Promise.all([startTunnel(Number(port)), startTunnel(Number(address.port))]);
    stops.unshift(vpn.stop, ssh.stop);
    const { path } = createFolder({ kubeconfig: config.replace(`:${port}`, `:${vpn.port}`) });
    const remote = await openPage(browser, await addressOf(stage.start(`ui --kubeconfig ${path}/kubeconfig`)));
    const forwarded = await openPage(browser, address.href.replace(`:${address.port}`, `:${ssh.port}`));
    const pages = [remote.page, forwarded.page];
    for (const one of pages) await textOf(one.locator('.pulse')).toBe('Live');
    const syncs = await tab(remote.page, 'History').innerText();

    for (const tunnel of [vpn, ssh]) tunnel.drop();
    await Promise.all([
      remote.page.getByText('The cluster does not answer').waitFor({ timeout: 15_000 }),
      forwarded.page.getByText('The connection to trimtab ui is lost').waitFor({ timeout: 15_000 }),
    ]);
    for (const one of pages) await textOf(one.getByRole('banner')).toContain('prod Not live');
    for (const tunnel of [vpn, ssh]) tunnel.restore();
    // Only a watch tells of a new sync, and its old connection is dead.
    await stage.trimtab(`apply ${prod} --yes --allow reserved-names --reason tested`, { lines: 2 });
    await expect.poll(() => tab(remote.page, 'History').innerText(), { timeout: 20_000 }).not.toBe(syncs);
    for (const one of pages) await textOf(one.locator('.pulse')).toBe('Live');
    for (const one of pages) await one.close();
  });

  test('stops calling anything healthy when the agent, and then the server, is gone', async () => {
    await tab(page, 'Objects').click();
    await textOf(page.getByRole('status')).toBe('prod sync unknown health unknown');
    await textOf(page.getByRole('main')).not.toContain('healthy');
    await ui.stop();
    await textOf(page.getByRole('alert')).toContain('The connection to trimtab ui is lost');
    await page.close();
  });
});

describe('10,000 objects and steps', () => {
  const plan = largePlan(2500);
  const lines = Array.from({ length: 5000 }, (_, line) => `+   line-${line}: ${line === 4000 ? 'Needle' : 'hay'}`);
  Object.assign(plan.steps[1]!, { action: 'create', diff: lines.join('\n') });

  async function expectSmallDocument(page: Page) {
    await textOf(page.getByRole('navigation', { name: 'Pages' })).toContain('1–50 of 10,000');
    await page.getByRole('button', { name: 'Next' }).click();
    await textOf(page.getByRole('navigation', { name: 'Pages' })).toContain('51–100 of 10,000');
    expect(await page.locator('*').count()).toBeLessThan(3000);
    await page.getByRole('button', { name: 'Next' }).click();
    await page.reload();
    await textOf(page.getByRole('navigation', { name: 'Pages' })).toContain('101–150 of 10,000');
    await page.goBack();
    await textOf(page.getByRole('navigation', { name: 'Pages' })).toContain('51–100 of 10,000');
  }

  test('in a file, the graph has a box for each stage, and a link opens the last step', async () => {
    const url = fileUrl(createFolder({ 'plan.html': renderPlanHtml(plan) }).path);
    const { page, faults } = await openPage(browser, url);
    await expectSmallDocument(page);
    await region(page, 'Dependencies').getByRole('link', { name: 'Deployment 2,500 steps' }).click();
    await textOf(region(page, 'Steps')).toContain('2,500 of 10,000 steps');
    await page.goto(`${url}#step=Deployment.apps/team-99/app-2499`);
    await textOf(page.locator('summary:focus')).toContain('Deployment team-99/app-2499');
    await page.getByRole('searchbox').fill('needle');
    await textOf(page.locator('.diff')).toMatch(/^3,996 more lines… .* line-4000: Needle .* 995 more lines…$/);
    const { y } = (await page.locator('mark').boundingBox())!;
    expect([y > 0, y < page.viewportSize()!.height]).toEqual([true, true]);
    expect(faults).toEqual([]);
  });

  test('live, one search looks through objects and diffs', async () => {
    const folder = createFolder({ kubeconfig: await stage.kubectl('config view --raw', { quiet: true }) });
    await storeAsPending(KubeClient.connect({ kubeconfig: join(folder.path, 'kubeconfig') }), plan);
    const { page, faults } = await openPage(browser, await addressOf(stage.start('ui --installation large')));
    await tab(page, 'Objects').click();
    await expectSmallDocument(page);
    await page.getByRole('link', { name: 'In the plan' }).first().click();
    await page.locator('summary:focus').waitFor();
    await page.goBack();
    await textOf(region(page, 'Managed objects')).toContain('51–100 of 10,000');
    await page.getByRole('searchbox').fill('deployment app-2499');
    await textOf(page.getByRole('navigation', { name: 'Views' })).toContain('Plan 1 Objects 1');
    await page.getByRole('link', { name: 'In the plan' }).click();
    await textOf(page.locator('details[aria-current=true]')).toContain('release: r2499.1');
    await textOf(page.getByText(/^trimtab approve/)).toContain('trimtab approve abababababab --installation=large');
    expect(faults).toEqual([]);
  });
});
