// Which grants each role of `lifeboat policy` gets. docs/reference/security.md describes them.
import { type GrantedStore, Grants, type Statement } from './grants.ts';
import { type PolicyDocument, toPolicyDocument } from './policy-document.ts';

export const ROLES = ['agent', 'operator', 'restore'] as const;

export type Role = (typeof ROLES)[number];

/** The rights that a role has only if they are asked for. */
export interface Extras {
  selfHealing?: boolean;
  kitPut?: boolean;
  prune?: boolean;
  all?: boolean;
}

/** What a role's commands reach. */
export interface Reach {
  store: GrantedStore;
  /** `[<prefix>/]<cluster>`. */
  root: string;
  secretArns: string[];
  secretKeyArn?: string;
  findsByEc2: boolean;
  stack?: { arn: string; clusterStackArn?: string; backupFunctionArn: string; topicArn?: string };
}

function grantStore(grants: Grants, role: Role, { tableArn }: GrantedStore, extras: Extras): void {
  grants.read();
  // A reader must still work on the day that the table is lost.
  if (role !== 'agent' || !tableArn) grants.readRunBook();
  if (role !== 'restore') {
    grants.write('snapshots', 'marks', 'journal');
    if (!tableArn) grants.writeRunBook();
  }
  if (role === 'operator') grants.removeDoctorsObjects().listDeleted();
  if (role === 'agent' || extras.prune) grants.delete();
  if (extras.selfHealing) grants.agreeOnRecovery();
  if (role === 'agent' || extras.kitPut) grants.putKits();
  if (extras.all) grants.surveyClusters();
}

function grantStack(grants: Grants, role: Role, { stack }: Reach): void {
  // The agent never reads a stack.
  if (!stack || role === 'agent') return;
  grants.allow(['cloudformation:DescribeStacks'], [stack.arn, stack.clusterStackArn ?? []].flat());
  if (role !== 'operator') return;
  grants.allow(['lambda:InvokeFunction'], [stack.backupFunctionArn]);
  if (stack.topicArn) grants.allow(['sns:ListSubscriptionsByTopic'], [stack.topicArn]);
}

export function policyFor(role: Role, reach: Reach, extras: Extras): PolicyDocument {
  const statements: Statement[] = [];
  const grants = new Grants(reach.store, reach.root, (statement) => statements.push(statement));
  grantStore(grants, role, reach.store, extras);
  grantStack(grants, role, reach);
  if (reach.secretArns.length) {
    grants.allow(['secretsmanager:GetSecretValue'], reach.secretArns);
    grants.useKey('secretsmanager', reach.secretKeyArn, ['kms:Decrypt']);
  }
  // EC2 cannot narrow this action to some instances.
  if (reach.findsByEc2) grants.allow(['ec2:DescribeInstances'], ['*']);
  return toPolicyDocument(statements);
}
