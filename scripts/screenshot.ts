// Makes the README's picture: the timeline of a real control plane, just after a namespace was deleted.
import { tmpdir } from 'node:os';
import { startBrowser } from '../local/browser.ts';
import { recordIncident, startUi } from '../local/incident.ts';

const PICTURE = 'docs/timeline.png';

const { env, startedAt } = await recordIncident({ routine: 8 });
const { url } = await startUi(env, '--since', startedAt);
const browser = await startBrowser();
const page = await browser.newPage({ viewport: { width: 1280, height: 820 }, locale: 'en-GB', timezoneId: 'UTC' });
// The commands name the store and the keys, which lie in temporary folders here. The picture has usual paths for them.
await page.route('**/api/{command,plan}?*', async (route) => {
  const response = await route.fetch();
  const body = (await response.text())
    .replaceAll(env.LIFEBOAT_FOLDER, '/var/backups/etcd')
    .replaceAll(env.LIFEBOAT_ENCRYPTION_CONFIG, '/etc/kubernetes/encryption.yaml');
  await route.fulfill({ response, body });
});
await page.goto(url);
await page.getByRole('navigation', { name: 'Screens' }).getByRole('link', { name: 'Timeline' }).click();
await page.getByRole('table', { name: 'Steps' }).waitFor();
await page.locator('.cell').first().waitFor();
if ((await page.locator('body').innerText()).includes(tmpdir())) throw new Error('The page shows a temporary path.');
await page.screenshot({ path: PICTURE });
await browser.close();
console.log(`Wrote ${PICTURE}.`);
process.exit(0);
