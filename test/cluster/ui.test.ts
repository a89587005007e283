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
import { createFolder } from '../support/repository.ts';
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

const textOf = (locator: Locator) =>
  expect.poll(async () => (await locator.allInnerTexts()).join('\n').replace(/\s+/g, ' '), { timeout: 60_000 });
const tab = (page: Page, name: string) => page.getByRole('navigation', { name: 'Views' }).getByRole('link', { name });
const region = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
const fileUrl = (folder: string) => pathToFileURL(join(folder, 'plan.html')).href;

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
    repository.commit({ [web]: original + claim });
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
    ['Node policies', /game-servers healthy 3 of 3 nodes/],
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

  test('shows the plan of a new commit, with its graph and diffs, to the keyboard too', async () => {
    await tab(page, 'Plan').click();
    await textOf(page.getByRole('main')).toContain('No plan is waiting');
    const changed = original.replace('web:1.0', 'web:1.1\n          envFrom: [{configMapRef: {name: web-settings}}]');
    const commit = stage.repository.commit({ [web]: changed + settings });
    await textOf(page.getByRole('main')).toContain(`Commit ${commit.slice(0, 8)} waits for approval`);
    await expectPlanView(page);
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
    await phone.page.close();
  });

  test('hands out a command that approves the plan, which then is in the history', async () => {
    const command = await page.getByText(/^trimtab approve/).innerText();
    await stage.trimtab(command.replace('trimtab ', ''));
    await textOf(page.getByRole('main')).toContain('No plan is waiting');
    await tab(page, 'History').click();
    await page.getByRole('row', { name: 'allowed by' }).getByRole('link').first().click();
    await textOf(region(page, 'Steps')).toContain('ConfigMap shop/web-settings');
    expect(faults).toEqual([]);
  });

  test('stops calling anything healthy when the agent, and then the server, is gone', async () => {
    await tab(page, 'Objects').click();
    await agent.stop();
    await textOf(page.getByRole('status')).toBe('prod sync unknown health unknown');
    await textOf(page.getByRole('main')).not.toContain('healthy');
    await ui.stop();
    await textOf(page.getByRole('alert')).toContain('The connection to trimtab ui is lost');
    await page.close();
  });
});

describe('10,000 objects and steps', () => {
  const plan = largePlan(2500);

  async function expectSmallDocument(page: Page) {
    await textOf(page.getByRole('navigation', { name: 'Pages' })).toContain('1–50 of 10,000');
    await page.getByRole('button', { name: 'Next' }).click();
    await textOf(page.getByRole('navigation', { name: 'Pages' })).toContain('51–100 of 10,000');
    expect(await page.locator('*').count()).toBeLessThan(3000);
  }

  test('in a file, the graph has a box for each stage, and a link opens the last step', async () => {
    const url = fileUrl(createFolder({ 'plan.html': renderPlanHtml(plan) }).path);
    const { page, faults } = await openPage(browser, url);
    await expectSmallDocument(page);
    await region(page, 'Dependencies').getByRole('link', { name: 'Deployment 2,500 steps' }).click();
    await textOf(region(page, 'Steps')).toContain('2,500 of 10,000 steps');
    await page.goto(`${url}#step=Deployment.apps/team-99/app-2499`);
    await textOf(page.locator('summary:focus')).toContain('Deployment team-99/app-2499');
    expect(faults).toEqual([]);
  });

  test('live, one search looks through objects and diffs', async () => {
    const folder = createFolder({ kubeconfig: await stage.kubectl('config view --raw', { quiet: true }) });
    await storeAsPending(KubeClient.connect({ kubeconfig: join(folder.path, 'kubeconfig') }), plan);
    const { page, faults } = await openPage(browser, await addressOf(stage.start('ui --installation large')));
    await tab(page, 'Objects').click();
    await expectSmallDocument(page);
    await page.getByRole('searchbox').fill('deployment app-2499');
    await textOf(page.getByRole('navigation', { name: 'Views' })).toContain('Plan 1 Objects 1');
    await page.getByRole('link', { name: 'In the plan' }).click();
    await textOf(page.locator('details[aria-current=true]')).toContain('release: r2499.1');
    await textOf(page.getByText(/^trimtab approve/)).toBe('trimtab approve abababababab --installation=large');
    expect(faults).toEqual([]);
  });
});
