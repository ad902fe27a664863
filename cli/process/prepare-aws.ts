import http from 'node:http';
import { loadAwsProfiles } from '../../shared/core/aws/profile.ts';

/** Runs once, before a command. The SDK has no option for either of the first two steps. */
export async function prepareAws(): Promise<void> {
  // The SDK knows only the first of the AWS CLI's two names. Its `profile` option will not do:
  // the clients that fetch a role's credentials look for their endpoints by this variable alone.
  if (process.env.AWS_DEFAULT_PROFILE) process.env.AWS_PROFILE ||= process.env.AWS_DEFAULT_PROFILE;
  // Only instance metadata is asked through this agent, and NODE_USE_ENV_PROXY would show its keys to the proxy.
  http.globalAgent = new http.Agent();
  await loadAwsProfiles();
}
