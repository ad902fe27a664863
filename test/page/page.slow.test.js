// The page in Chromium, served by the built CLI from the history of one real control plane.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startBrowser } from '../../local/browser.ts';
import { configMap, PASSWORD, recordIncident, startUi } from '../../local/incident.ts';
import { output, tempDir } from '../../local/processes.ts';
import { CLI } from '../../local/stack.ts';
import { eventually, MARKUP, openTab, textOf } from '../support/page.js';
import { commandLine, etcd, scratch } from '../support/world.js';

let browser;
beforeAll(async () => {
  browser = await startBrowser();
});
afterAll(() => browser?.close());

/** Runs a command as a shell would, if it were pasted. */
const paste = (command, env) =>
  output('sh', ['-c', `lifeboat() { "$NODE" "$CLI" "$@"; }; ${command}`], {
    env: { ...env, NODE: process.execPath, CLI },
  });

describe('under Kubernetes', () => {
  let incident;
  let ui;
  const open = (options) => openTab(browser, ui, options);

  async function addMarkup(api) {
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: MARKUP } };
    const apply = (...objects) => api.apply(objects, '--server-side', `--field-manager=${MARKUP}`);
    await apply(role, configMap('search', 'banner', { html: '</pre><script>alert(1)</script>' }));
    await apply(configMap('search', 'banner', { html: MARKUP }));
    await api.kubectl('delete', 'clusterrole', MARKUP);
    await api.kubectl('patch', 'secret/ledger', '-n', 'payments', '-p', `{"stringData":{"password":"${PASSWORD}2"}}`);
  }

  beforeAll(async () => {
    incident = await recordIncident({ also: addMarkup });
    ui = await startUi(incident.env);
  });

  async function openObject(kind, search) {
    const tab = await open();
    await tab.show(`objects?kind=${kind}&search=${search}`);
    await tab.panel('Objects').getByRole('link', { name: search, exact: true }).click();
    return tab;
  }

  test('the token leaves the address, and the overview shows health, snapshots and the gap', async () => {
    const { page, panel } = await open();
    await textOf(panel('Health')).toContain('Backups are healthy');
    expect(page.url()).toBe(`${ui.origin}/#/overview`);
    await textOf(panel('What can be restored')).toMatch(/Snapshots\s+2.*The journal lacks the changes/s);
    await panel('Latest deletions').getByRole('link', { name: 'configmap/query' }).click();
    await textOf(panel('Undo the deletion of configmap/query')).toContain(
      'lifeboat undelete configmap/query -n search',
    );
  });

  test('the timeline shows the burst and the blind spot, and its zoom survives reload and Back', async () => {
    const { page, view, show } = await open();
    await show('timeline');
    await textOf(page.locator('.lane').first()).toMatch(/^shop/);
    expect(await page.locator('.lane').first().locator('.cell.deletions.level-3').count()).toBeGreaterThan(0);
    expect(await page.locator('.brush .hatched').count()).toBeGreaterThan(0);

    const { x, y, width } = await page.locator('.brush').boundingBox();
    await page.mouse.move(x + width / 2, y + 40);
    await page.mouse.down();
    await page.mouse.move(x + width, y + 40, { steps: 3 });
    await page.mouse.up();
    await eventually(view).toHaveProperty('from');
    const dragged = view();
    const { period } = await ui.ask('state');
    const middle = (Date.parse(period.from) + Date.parse(period.to)) / 2;
    expect(Math.abs(Date.parse(dragged.from) - middle)).toBeLessThan(1000);

    const label = () => page.locator('.plot').getAttribute('aria-label');
    await page.reload();
    const zoomed = await label();
    await page.keyboard.press('0');
    await eventually(label).not.toBe(zoomed);
    await page.goBack();
    await eventually(label).toBe(zoomed);
    await page.keyboard.press('+');
    await eventually(() => view().from > dragged.from).toBe(true);
  });

  test('the keyboard alone finds a deleted object at an earlier moment', async () => {
    const { page, panel, view } = await open();
    const { items } = await ui.ask('deletions', { search: 'shop', kind: 'namespace' });
    await page.getByLabel('Moment').waitFor();
    await page.keyboard.press('/');
    await page.keyboard.type('checkout');
    await textOf(panel('Objects')).toContain('No object was found');
    await page.keyboard.press('Escape');
    await page.keyboard.press('m');
    await page.keyboard.type(items[0].lastAliveRevision);
    await page.keyboard.press('Enter');
    await textOf(panel('Objects')).toMatch(/checkout\s+deployment\s+shop/);
    expect(view()).toEqual({ search: 'checkout', at: items[0].lastAliveRevision });
    for (const key of ['j', 'j', 'k', 'Enter']) await page.keyboard.press(key);
    await textOf(page.locator('.title h2')).toBe('configmap/checkout');
    await textOf(panel('Diff')).toContain('timeout: 30s');
    await page.keyboard.press('?');
    await textOf(page.getByRole('dialog')).toContain('Search names');
  });

  test('the moment is shown and read in the chosen zone, and the theme follows the system until it is switched', async () => {
    const { page, view } = await open({ colorScheme: 'dark' });
    const moment = page.getByLabel('Moment');
    const enter = async (text) => {
      await moment.fill(text);
      await moment.press('Enter');
    };
    await enter('2026-02-30 10:00');
    expect(await moment.evaluate((input) => input.validationMessage)).toContain('Give a time such as');
    await enter('2020-03-01 10:00');
    expect(view().at).toBe('2020-03-01T04:30:00.000Z');
    await page.getByRole('button', { name: 'UTC+05:30' }).click();
    await eventually(() => moment.inputValue()).toBe('2020-03-01 04:30:00');

    const scheme = () => page.evaluate(() => getComputedStyle(document.body).colorScheme);
    expect(await scheme()).toBe('dark');
    await page.keyboard.press('t');
    await page.reload();
    await eventually(scheme).toBe('light');
  });

  test('an object shows who changed which field, and any two versions compare', async () => {
    const { page, panel } = await openObject('deployment', 'gateway');
    await panel('Versions')
      .getByRole('link', { name: /kubectl-set.*env\[LOG_LEVEL\]/ })
      .click();
    await textOf(page.locator('ins')).toMatch(/^\s*value: debug$/);
    await textOf(panel(/^Undo the change/)).toMatch(/lifeboat revert deployment\/gateway -n payments --change \d+/);
    await panel('Versions')
      .getByRole('link', { name: /^Compare with/ })
      .last()
      .click();
    await textOf(page.locator('ins')).toMatch(/value: debug.*gateway:1\.5\.0/s);
    await textOf(page.locator('del')).toMatch(/value: info.*gateway:1\.4\.0/s);
  });

  test('names, values and managers that look like markup stay text', async () => {
    const { page, panel, show } = await openObject('configmap', 'banner');
    const elements = () => page.locator('main img, main script').count();
    await textOf(page.locator('ins')).toContain(MARKUP);
    await textOf(page.locator('del')).toContain('</pre><script>alert(1)</script>');
    await textOf(panel('Versions')).toContain(MARKUP);
    expect(await elements()).toBe(0);
    await show(`timeline?search=${encodeURIComponent('<img')}`);
    await textOf(panel(`Undo the deletion of clusterrole/${MARKUP}`)).toContain(`'clusterrole/${MARKUP}'`);
    expect(await elements()).toBe(0);
  });

  test("a Secret's data is in no diff and no content", async () => {
    const { page, panel } = await openObject('secret', 'ledger');
    const secret = new RegExp(`${PASSWORD}|${btoa(PASSWORD)}`);
    await textOf(panel('Versions')).toContain('data.password');
    await textOf(panel('Diff')).toContain('--show-secrets');
    expect(await page.content()).not.toMatch(secret);
    await page.getByRole('link', { name: 'Content' }).click();
    await textOf(panel('Content')).toContain('kind: Secret');
    expect(await page.content()).not.toMatch(secret);
  });

  test('a slow answer does not replace a newer one', async () => {
    const { page, panel, show } = await open();
    const held = Promise.withResolvers();
    await page.route(/api\/objects.*search=ledger/, (route) => held.resolve(route));
    await show('objects?search=ledger');
    const slow = await held.promise;
    await textOf(panel('Objects')).toContain('Loading');
    const dropped = page.waitForEvent('requestfailed', (request) => request === slow.request());
    await page.getByRole('searchbox').fill('indexer');
    await textOf(panel('Objects')).toContain('indexer');
    await dropped;
    await textOf(panel('Objects')).not.toMatch(/ledger|stopped/);
  });

  test('the command can be copied while its plan is being made, and nothing can be applied until then', async () => {
    const { page, panel, show, copy } = await open();
    const held = Promise.withResolvers();
    await page.route('**/api/plan?*', (route) => held.resolve(route));
    await show('timeline');
    const undo = panel('Undo the deletion of namespace/shop');
    await textOf(undo).toMatch(/Preview.*Loading/s);
    expect(await copy('Preview')).toContain('undelete namespace/shop');
    await textOf(undo).not.toContain('--apply');
    await (await held.promise).continue();
    await textOf(undo).toMatch(/--apply.*create\s+deployment\/checkout/s);
  });

  test('it shows how far the past is read, and goes on by itself', async () => {
    const reading = {
      ...(await ui.ask('state')),
      phase: 'reading',
      period: null,
      progress: { records: 1234, share: 0.4 },
    };
    const { page, panel, show } = await open({
      prepare: (tab) => tab.route('**/api/state', (route) => route.fulfill({ json: reading })),
    });
    await show('timeline');
    await textOf(page.getByRole('main')).toMatch(/Reading the past of production\s+1,234 records/);
    expect(await page.getByRole('progressbar').getAttribute('value')).toBe('0.4');
    await page.unrouteAll();
    await textOf(panel('Deletions')).toContain('namespace/shop');
  });

  test('a moment in the blind spot has a caveat, and one outside the period an error', async () => {
    const { page, panel, show } = await open();
    const spot = (await ui.ask('state')).period.blindSpots.find(({ from, to }) => from && to && from < to);
    const at = new Date((Date.parse(spot.from) + Date.parse(spot.to)) / 2).toISOString();
    const { caveat } = (await ui.ask('objects', { at })).moment;
    await show(`objects?at=${at}`);
    await textOf(panel('Objects').getByRole('note')).toContain(caveat.slice(0, 12));
    await show('objects?at=2020-01-01T00:00:00Z');
    await textOf(page.getByRole('alert')).toMatch(/--since.*Try again/s);
  });

  test('with no token or an old one it says what to open, and a bookmarked view outlasts that', async () => {
    const { page, panel } = await open({ url: `${ui.origin}/#/objects?search=ledger` });
    await textOf(page.getByRole('main')).toMatch(/no token.*lifeboat ui/s);
    await page.goto(`${ui.origin}/#token=old`);
    await textOf(page.getByRole('main')).toContain('Each start makes a new one');
    await page.goto(ui.url);
    await textOf(panel('Objects')).toContain('ledger');
    expect(page.url()).toBe(`${ui.origin}/#/objects?search=ledger`);
  });

  test.each([1024, 640])('no screen is wider than a window of %i px', async (width) => {
    const { page, show } = await openObject('deployment', 'gateway');
    // A fixed revision may lie in the blind spot, since the controllers' pace decides where that is.
    const { items } = await ui.ask('deletions', { search: 'shop', kind: 'namespace' });
    await page.setViewportSize({ width, height: 768 });
    const overflowing = () =>
      page.$$eval(
        'html, body, main, header',
        (all) => all.filter((each) => each.scrollWidth > each.clientWidth).length,
      );
    for (const [view, last] of [
      [page.url().split('#/')[1], '.plan'],
      ['overview', '.rows'],
      ['timeline', '.plan'],
      [`objects?at=${items[0].lastAliveRevision}`, 'table'],
    ]) {
      await show(view);
      await page.locator(`.${view.split('?')[0]}-screen ${last}`).waitFor();
      expect(await overflowing(), view).toBe(0);
    }
  });

  test('a period that ends in the past says so, and offers nothing to apply', async () => {
    const { items } = await ui.ask('deletions', { search: 'shop', kind: 'namespace' });
    const earlier = await startUi(incident.env, '--revision', items[0].lastAliveRevision);
    onTestFinished(() => earlier.child.stop());
    const { page, panel } = await openTab(browser, earlier);
    await textOf(panel('Latest deletions')).toMatch(/This page ends at.*a later --time/);
    await textOf(page.locator('.moment')).toContain('End');
    await panel('Latest deletions').getByRole('link', { name: 'configmap/query' }).click();
    await textOf(panel(/^Undo the deletion/)).toMatch(/Preview.*has changed since/s);
    expect(await page.getByRole('button', { name: 'Copy the command: Apply' }).count()).toBe(0);
  });

  test('the copied command brings the namespace back, in a shell that knows only etcd', async () => {
    const { panel, show, copy } = await open();
    await show('timeline');
    await textOf(panel('Undo the deletion of namespace/shop')).toMatch(/create\s+deployment\/checkout\s+shop/);
    const etcdOnly = Object.fromEntries(Object.entries(incident.env).filter(([name]) => name.startsWith('ETCDCTL_')));
    await paste(`${await copy('Apply')} --settle 0`, etcdOnly);
    expect(await incident.api.kubectl('get', 'deployments', '-n', 'shop', '-o', 'name')).toContain('checkout');
    const password = await incident.api.kubectl('get', 'secret/web', '-n', 'shop', '-o', 'jsonpath={.data.password}');
    expect(atob(password)).toBe(PASSWORD);
  });
});

test('plain keys, from a store and from a file with no times, until the server stops', async () => {
  const cluster = await etcd();
  const client = cluster.client();
  const env = { LIFEBOAT_FOLDER: join(tempDir(), 'store'), ETCDCTL_ENDPOINTS: cluster.endpoints };
  const cli = commandLine(env);
  const key = `/${MARKUP}/it's $HOME`;
  await client.put('/app/mode').value('safe');
  await client.put(key).value('kept');
  await cli.ok('backup');
  await client.put('/app/mode').value('fast');
  await client.delete().key(key);
  await cli.ok('journal');

  const stored = await openTab(browser, await startUi(env));
  await stored.show('timeline?list=changes');
  await textOf(stored.page.locator('.lane').first()).toContain(MARKUP);
  await paste(`${await stored.copy('Apply')} --settle 0`, env);
  expect(await client.get(key).string()).toBe('kept');

  const file = scratch();
  await output(cluster.tool('etcdctl'), ['--endpoints', cluster.endpoints, 'snapshot', 'save', file]);
  const ui = await startUi({}, '--file', file);
  const { page, panel } = await openTab(browser, ui);
  await textOf(panel('A file')).toContain('records no times');
  await eventually(() => page.getByLabel('Moment').inputValue()).toBe('revision 6');
  await page.keyboard.press('2');
  await textOf(panel('Changes and deletions')).toMatch(/revisions \d – 6/);
  await page.getByRole('link', { name: 'Keys', exact: true }).click();
  await panel('Keys').getByRole('link', { name: '/app/mode' }).click();
  await textOf(page.locator('del, ins')).toBe('safe\nfast');

  await ui.child.stop('SIGTERM');
  await textOf(page.getByRole('alert')).toMatch(/The server has stopped.*lifeboat ui/s);
});
