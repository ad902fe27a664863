// A tab of Chromium, and what must hold in every test of the page.
import { expect, onTestFinished } from 'vitest';

export const MARKUP = '<img src=x onerror=alert(1)>';

/** The page is drawn some time after each step. */
export const eventually = (read) => expect.poll(read, { timeout: 30_000 });

export const textOf = (locator) => eventually(async () => (await locator.allInnerTexts()).join('\n'));

/** What the page shows of an undo: its command, and its plan. */
export const undoOf = async (ui, undo) => ({ ...(await ui.ask('command', undo)), ...(await ui.ask('plan', undo)) });

/** A new profile. The test fails if the page breaks its policy, throws, opens a dialog, gets a cookie or asks another server. */
export async function openTab(browser, ui, { url = ui.url, prepare, ...options } = {}) {
  const context = await browser.newContext({
    locale: 'en-GB',
    timezoneId: 'Asia/Kolkata',
    permissions: ['clipboard-read', 'clipboard-write'],
    ...options,
  });
  const faults = [];
  await context.exposeFunction('reportFault', (fault) => faults.push(fault));
  await context.addInitScript(() =>
    addEventListener('securitypolicyviolation', (event) =>
      reportFault(`${event.violatedDirective} ${event.blockedURI}`),
    ),
  );
  context.on('request', (request) => {
    if (!request.url().startsWith(`${ui.origin}/`)) faults.push(`a request for ${request.url()}`);
    if (request.url().split('#')[0].includes(ui.token)) faults.push('the token in a URL');
  });
  context.on('weberror', (error) => faults.push(error.error().stack));
  context.on('dialog', (dialog) => {
    faults.push('a dialog');
    return dialog.dismiss();
  });
  onTestFinished(async () => {
    const cookies = await context.cookies();
    await context.close();
    expect({ faults, cookies }).toEqual({ faults: [], cookies: [] });
  });

  const page = await context.newPage();
  await prepare?.(page);
  await page.goto(url);
  return {
    page,
    panel: (name) => page.getByRole('region', { name, exact: typeof name === 'string' }),
    /** The parameters in the address. */
    view: () => Object.fromEntries(new URLSearchParams(page.url().split('?')[1])),
    show: (view) => page.goto(`${ui.origin}/#/${view}`),
    async copy(label) {
      await page.getByRole('button', { name: `Copy the command: ${label}` }).click();
      await page.getByText('Copied').waitFor();
      return page.evaluate(() => navigator.clipboard.readText());
    },
  };
}
