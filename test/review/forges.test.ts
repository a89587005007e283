import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, onTestFinished, test } from 'vitest';
import { AppLogin } from '../../src/agent/source/app-login.ts';
import { jobOf } from '../../src/review/ci.ts';
import { PlanComment } from '../../src/review/comment.ts';
import { consentState } from '../../src/review/consent.ts';
import type { ForgeCredentials } from '../../src/review/forges/forge.ts';
import { apiRootOf } from '../../src/review/forges/github.ts';
import { connectForge } from '../../src/review/forges/index.ts';
import { awaitedConsent } from '../../src/review/forks.ts';
import { selfSignedPem } from '../support/certificate.ts';
import { startStandIn } from './stand-ins.ts';

const head = 'a'.repeat(40);
const marker = '<!-- trimtab review v1 prod 1 -->';

async function connect(provider: 'github' | 'gitlab', credentials: ForgeCredentials = { token: 'secret-token\n' }) {
  const world = await startStandIn(provider);
  onTestFinished(world.close);
  const say = (author: string, body: string) =>
    world.comments.push({ id: world.comments.length + 1, number: 1, author, body });
  return { world, say, forge: connectForge(world.address, credentials) };
}

describe.each(['github', 'gitlab'] as const)('%s', (provider) => {
  test('lists every open pull request of a branch, and asks again for free', async () => {
    const { world, forge } = await connect(provider);
    world.pulls = Array.from({ length: 230 }, (_, at) => ({ number: at + 1, head, isFork: at === 4 }));
    world.pulls.push({ number: 300, head, branch: 'other' }, { number: 301, head, closed: true });
    const open = await forge.openPullRequests('main');
    expect(open.map(({ number }) => number)).toEqual(world.pulls.slice(0, 230).map(({ number }) => number));
    expect(open.filter(({ isFork }) => isFork)).toMatchObject([
      { number: 5, state: 'open', head, branch: 'main', isFork: true },
    ]);
    expect(await forge.openPullRequests('main')).toEqual(open);
    expect(world.requests.at(-1)).toMatch(/304$/);
  });

  test.each(['merge', 'squash', 'rebase'] as const)('knows the commit of a %s', async (method) => {
    const { world, forge } = await connect(provider);
    world.pulls = [
      { number: 1, head, merged: { method, commit: 'b'.repeat(40) } },
      { number: 2, head, closed: true },
    ];
    expect(await forge.pullRequest(1)).toMatchObject({ state: 'merged', mergeCommit: 'b'.repeat(40) });
    expect(await forge.pullRequest(2)).toMatchObject({ state: 'closed', mergeCommit: undefined });
    expect(await forge.pullRequest(3)).toBeUndefined();
  });

  test("keeps one comment, and takes nobody else's for it", async () => {
    const { world, forge, say } = await connect(provider);
    say('stranger', `${marker}\nNo changes.`);
    say('bot', `<!-- trimtab review v1 staging 1 -->\n${marker}`);
    for (let at = 2; at < 100; at++) say('reader', 'Looks good.');
    const show = async (text: string) => (await PlanComment.read(forge, 1, marker)).show(text);
    for (const text of ['first', 'second', 'second']) await show(text);
    expect(world.comments.slice(100)).toMatchObject([{ author: 'bot', body: `${marker}\nsecond` }]);
    expect(world.comments[0]!.body).toContain('No changes.');
    expect(world.requests.filter((request) => !request.startsWith('GET'))).toHaveLength(2);

    for (const outcome of ['Held.', 'Applied.']) await (await PlanComment.read(forge, 1, marker)).showOutcome(outcome);
    expect(world.comments[100]!.body).toMatch(/^<!--.*-->\nApplied\.\n\n<!--.*-->\n---\n\nsecond$/);
  });

  test('a fork waits until a maintainer allows that very commit', async () => {
    const { world, forge, say } = await connect(provider);
    world.pulls = [{ number: 1, head, isFork: true }];
    const pullRequest = (await forge.pullRequest(1))!;
    const awaited = async () => awaitedConsent(forge, pullRequest, await forge.comments(1), 'prod');
    for (const author of ['stranger', 'reader']) say(author, `/trimtab allow ${head}`);
    for (const text of [
      '/trimtab allow',
      `/trimtab allow ${head.slice(0, 12)}`,
      `/trimtab allow ${'b'.repeat(40)}`,
      `> /trimtab allow ${head}`,
      `Do not say\n/trimtab allow ${head}`,
    ])
      say('maintainer', text);
    expect(await awaited()).toMatchObject({ verdict: 'waiting' });
    for (const state of ['pending', 'pending', 'failure'] as const)
      await forge.setStatus(head, { context: 'trimtab/prod', state, description: '' }, pullRequest);
    expect(world.statuses.at(-1)).toMatchObject({
      commit: head,
      context: 'trimtab/prod',
      state: expect.stringMatching(/^fail/),
    });

    say('maintainer', `/trimtab allow ${head} \r\nI have read it.`);
    expect(await awaited()).toBeUndefined();
  });

  test('an approval counts only from an approver, unedited, for the steps that were shown before it', async () => {
    const { world, forge, say } = await connect(provider);
    world.pulls = [{ number: 1, head, author: 'maintainer' }];
    world.team = ['maintainer', 'reader'];
    const held = [{ id: 'Claim/a', digest: 'a', policies: ['data-loss'] }];
    let record: any = { number: 1, author: (await forge.pullRequest(1))!.author };
    const read = async (now = held) => {
      record = { ...record, ...(await consentState(forge, record, now, ['acme/platform'])), held: now };
      return record.consents;
    };
    say('reader', '/trimtab approve data-loss');
    expect(await read()).toEqual([]);
    for (const author of ['maintainer', 'stranger', 'bot']) say(author, '/trimtab approve data-loss');
    for (const text of ['> /trimtab approve data-loss', '/trimtab approves data-loss', '/trimtab approve'])
      say('reader', text);
    world.comments[say('reader', '/trimtab approve data-loss') - 1]!.isEdited = true;
    expect(await read()).toEqual([]);
    expect(record.note).toMatch(/have changed since.*their own.*no approver.*names no policy.*was edited/s);

    say('reader', '/trimtab approve data-loss, replacement\r\nThe backup is done.');
    expect(await read()).toEqual([{ by: 'reader', policies: ['data-loss', 'replacement'] }]);
    expect(await read([{ ...held[0]!, digest: 'b' }])).toEqual([]);
    expect(await read()).toEqual([]);
  });

  test("reads only our own account's statuses", async () => {
    const { world, forge } = await connect(provider);
    const status = { context: 'trimtab/staging/release', state: 'pending', description: 'Ours.' } as const;
    await forge.setStatus(head, { ...status, state: 'failure' });
    await forge.setStatus(head, status);
    world.statuses.push({ ...status, commit: head, state: 'success' });
    expect(await forge.ownStatus(head, status.context)).toEqual(status);
    expect(await forge.ownStatus(head, 'trimtab/other')).toBeUndefined();
  });

  test('waits out a short rate limit, and sends nothing during a long one', async () => {
    const { world, forge } = await connect(provider);
    const [code, prefix] = provider === 'github' ? [403, 'X-RateLimit'] : [429, 'RateLimit'];
    world.faults.push([code, { message: 'Slow down' }, { 'Retry-After': '1' }]);
    const startedAt = Date.now();
    await forge.writeComment(1, 'text');
    expect(Date.now() - startedAt).toBeGreaterThan(950);
    expect(world.comments).toHaveLength(1);

    world.faults.push([
      code,
      {},
      { [`${prefix}-Remaining`]: '0', [`${prefix}-Reset`]: String(Math.floor(Date.now() / 1000) + 3000) },
    ]);
    await expect(forge.repository()).rejects.toThrow(/rate limit .* is used up until/);
    await expect(forge.comments(1)).rejects.toThrow(/rate limit/);
    expect(world.requests).toHaveLength(3);
  });

  test('tries a read again, but never a comment that may have been made', async () => {
    const { world, forge } = await connect(provider);
    world.faults.push([502]);
    expect(await forge.repository()).toMatchObject({ defaultBranch: 'main' });
    world.faults.push([502]);
    await expect(forge.writeComment(1, 'text')).rejects.toThrow('502');
    expect(world.comments).toEqual([]);
  });

  test('a redirect does not get the token, or swallow a write', async () => {
    const { world, forge } = await connect(provider);
    const { world: other } = await connect(provider);
    const Location = `${other.address.url}/api/${provider === 'github' ? 'v3' : 'v4'}/user`;
    world.faults.push([301, {}, { Location }], [301, {}, { Location }]);
    await expect(forge.self()).rejects.toThrow('401');
    await expect(forge.writeComment(1, 'text')).rejects.toMatchObject({ remedy: expect.stringContaining('has moved') });
    expect(other.requests).toEqual([expect.stringMatching(/401$/)]);
  });

  test('a wrong token is said to be, and not shown', async () => {
    const { forge } = await connect(provider, { token: 'expired-token' });
    const error = await forge.repository().catch((its) => its);
    expect(error.remedy).toContain("Check the forge's token");
    expect(error.message).not.toContain('expired-token');
  });
});

test('a GitHub App gets a token for the one repository, and a new one before it expires', async () => {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const { world, forge } = await connect('github', {
    appId: '42\n',
    privateKey: String(privateKey.export({ type: 'pkcs1', format: 'pem' })),
  });
  world.app = { publicKey, tokenLifetime: 60_000 };
  const first = await forge.token();
  world.app.tokenLifetime = 3_600_000;
  for (const text of ['first', 'second']) await (await PlanComment.read(forge, 1, marker)).show(text);
  expect(world.comments).toMatchObject([{ author: 'planner[bot]', body: `${marker}\nsecond` }]);
  expect(await forge.token()).not.toBe(first);
  expect(world.requests.filter((request) => request.includes('access_tokens'))).toHaveLength(2);
});

test("a workflow's token finds its own comment again", async () => {
  const { world, forge } = await connect('github');
  world.tokens.set('secret-token', 'github-actions[bot]');
  for (const text of ['first', 'second']) await (await PlanComment.read(forge, 1, marker)).show(text);
  expect(world.comments).toHaveLength(1);
});

test('a forge with a private CA needs ca.crt', async () => {
  const pem = await selfSignedPem('forge');
  const world = await startStandIn('gitlab', { key: pem, cert: pem });
  onTestFinished(world.close);
  const token = 'secret-token';
  await expect(connectForge(world.address, { token }).writeComment(1, '')).rejects.toMatchObject({
    remedy: expect.stringContaining('ca.crt'),
  });
  expect(await connectForge(world.address, { token, 'ca.crt': pem }).repository()).toMatchObject({
    defaultBranch: 'main',
  });
});

test.each([
  ['https://github.com', 'https://api.github.com'],
  ['https://api.github.com', 'https://api.github.com'],
  ['https://acme.ghe.com', 'https://api.acme.ghe.com'],
  ['https://git.example.com', 'https://git.example.com/api/v3'],
  ['https://git.example.com/api/v3', 'https://git.example.com/api/v3'],
])("GitHub's API at %s", (url, root) => expect(apiRootOf(url)).toBe(root));

test.each([
  [{ url: 'https://me:secret@127.0.0.1' }, { token: 't' }, /url is not valid/],
  [{ repository: 'https://127.0.0.1/acme/clusters' }, { token: 't' }, /name is not valid/],
  [{}, { token: 'two\nlines' }, /no valid token/],
  [{}, { appId: '1', privateKey: 'no key' }, /private key is not valid/],
  [{ provider: 'gitea', url: undefined }, { token: 't' }, /no default address/],
] as const)('bad settings are refused: %j', (address, credentials, message) => {
  const whole = { provider: 'github', url: 'http://127.0.0.1:1', repository: 'acme/clusters', ...address } as const;
  expect(() => connectForge(whole, credentials)).toThrow(message);
});

describe('a CI job', () => {
  const actions = {
    GITHUB_ACTIONS: 'true',
    GITHUB_SERVER_URL: 'https://git.example.com',
    GITHUB_REPOSITORY: 'a/b',
    GITHUB_REF: 'refs/pull/12/merge',
    GITHUB_TOKEN: 't',
  };

  test('says what to review', () => {
    expect(jobOf({}, actions)).toMatchObject({
      address: { provider: 'github', url: 'https://git.example.com', repository: 'a/b' },
      number: 12,
      credentials: { token: 't' },
    });
    expect(jobOf({}, { ...actions, GITEA_ACTIONS: 'true' }).address.provider).toBe('gitea');
    const gitLab = {
      GITLAB_CI: 'true',
      CI_MERGE_REQUEST_PROJECT_PATH: 'a/b/c',
      CI_MERGE_REQUEST_IID: '3',
      TRIMTAB_REVIEW_TOKEN: 't',
    };
    expect(jobOf({}, gitLab)).toMatchObject({ address: { provider: 'gitlab', repository: 'a/b/c' }, number: 3 });
    expect(() => jobOf({}, { ...actions, GITHUB_REF: 'refs/heads/main' })).toThrow('no CI job for a pull request');
  });

  test('lends its token to no other forge', () => {
    const elsewhere = {
      provider: 'github',
      url: 'https://other.example.com',
      repository: 'a/b',
      pullRequest: '1',
    } as const;
    expect(() => jobOf(elsewhere, actions)).toThrow('no token');
  });
});

test("an App's installation token finds its own comment again", async () => {
  const { world, forge } = await connect('github');
  world.tokens.set('secret-token', 'planner[bot]');
  for (const text of ['first', 'second']) await (await PlanComment.read(forge, 1, marker)).show(text);
  expect(world.comments).toMatchObject([{ author: 'planner[bot]', body: `${marker}\nsecond` }]);
});

test('git logs in with the token of an App', async () => {
  const { world } = await connect('github');
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  world.app = { publicKey, tokenLifetime: 3_600_000 };
  const login = new AppLogin(`${world.address.url}/acme/clusters.git`, new AbortController().signal);
  const secret = { appId: '42', privateKey: String(privateKey.export({ type: 'pkcs1', format: 'pem' })) };
  const [first, second] = [await login.withToken(secret), await login.withToken(secret)];
  expect([world.tokens.get(first.token!), second]).toEqual(['planner[bot]', first]);
});

test("on GitLab, a green status never stands in for the project's pipeline", async () => {
  const { world, forge } = await connect('gitlab');
  world.pulls = [{ number: 1, head }];
  world.requiresPipelines = true;
  const set = async (state: 'success' | 'failure') =>
    forge.setStatus(head, { context: 'trimtab/prod', state, description: '' }, await forge.pullRequest(1));
  expect([await set('success'), await set('failure'), await set('success')]).toEqual([false, true, false]);
  expect(world.pulls[0]!.pipeline).toMatchObject({ source: 'external', status: 'failed' });
  for (const pipeline of [{ status: 'skipped' }, { sha: 'b'.repeat(40) }]) {
    world.pulls[0]!.pipeline = { id: 5, sha: head, source: 'push', status: 'running', ...pipeline };
    expect(await set('success')).toBe(false);
  }
  world.pulls[0]!.pipeline = { id: 6, sha: head, source: 'push', status: 'running' };
  expect([await set('success'), world.statuses.at(-1)]).toMatchObject([true, { state: 'success', pipeline_id: 6 }]);
});
