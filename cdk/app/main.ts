import { App } from 'aws-cdk-lib';
import { withHint } from '../../shared/core/errors.ts';
import { loadConfig } from './config.ts';
import { addStacks } from './stack.ts';

try {
  const app = new App();
  addStacks(app, loadConfig(app.node.getAllContext()));
  app.synth();
} catch (error) {
  console.error(`error: ${withHint(error)}`);
  process.exit(2);
}
