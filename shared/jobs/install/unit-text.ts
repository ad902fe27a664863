// The build puts the file's text in place of this module, so the executable needs no checkout.
import { readFileSync } from 'node:fs';

export default readFileSync(new URL('../../../deploy/systemd/lifeboat-agent.service', import.meta.url), 'utf8');
