import { Argument, InvalidArgumentError } from 'commander';
import { storeFolder } from '../../shared/config/store-place.ts';
import { flagOf, type SettingName } from '../../shared/config/variables.ts';
import { usage } from '../../shared/core/errors.ts';
import { ROLES, type Role } from '../../shared/iam/roles.ts';
import { type PolicyOptions, rolePolicy } from '../../shared/jobs/setup/role-policy.ts';
import { define } from '../command.ts';
import { settingOption, storeOptions } from '../flags/options.ts';
import { toJson } from '../process/terminal.ts';

const OPERATORS_FLAGS = ['prune', 'all'] as const;

function accountId(text: string): string {
  if (!/^\d{12}$/.test(text)) throw new InvalidArgumentError("Give the account's 12 digits.");
  return text;
}

/** An unset shell variable must not leave a key out of the policy. */
function keyId(text: string): string {
  if (!text.trim()) throw new InvalidArgumentError('It is empty.');
  return text.trim();
}

const ALSO_USED: [SettingName, help: string][] = [
  ['secret', "a Secrets Manager secret with etcd's credentials"],
  ['identitySecret', 'a Secrets Manager secret with age secret keys'],
  ['discoveryTags', 'it finds members by EC2 tags'],
  ['discoveryAsg', 'it finds members by auto-scaling group'],
  ['undoPeriod', 'with "lifecycle", it prunes without the right to destroy a version'],
];

export default define<PolicyOptions>({
  description:
    'Print the least IAM policy for one cluster, as JSON for "aws iam put-role-policy". An agent backs up, prunes and drills. An operator runs the everyday commands, and deletes no backup. A restoring host only reads. The region is AWS_REGION, or the profile\'s. AWS is called only for --stack, or for an account that is needed and not given.',
  examples: [
    'policy agent --bucket my-backups --cluster prod > policy.json',
    'policy operator --stack EtcdLifeboat --all',
    'policy restore --bucket my-backups --table my-backups --account 123456789012 --self-healing',
  ],
  setup(command) {
    command
      .addArgument(new Argument('<role>', 'who the policy is for').choices(ROLES))
      .option('--self-healing', 'also allow "restore --if-empty" on several members')
      .option('--kit-put', 'also allow "kit put"')
      .option('--prune', 'for an operator: also allow "prune --apply" and "reindex", which delete')
      .option('--all', 'for an operator: also allow "status --all", which reads every cluster\'s manifests and runs')
      .option('--account <id>', "the AWS account of the store (default: the credentials' own)", accountId)
      .option('--table-kms-key-id <id>', "the table's KMS key, if it is one of yours", keyId)
      .option('--secret-kms-key-id <id>', "the secrets' KMS key, if it is one of yours", keyId);
    for (const [name, help] of ALSO_USED)
      command.addOption(settingOption(name, help).helpGroup('What else the role uses:'));
  },
  shared: [storeOptions],
  async run(cli, options, name) {
    const role = name as Role;
    const misplaced = OPERATORS_FLAGS.find((flag) => options[flag] && role !== 'operator');
    if (misplaced) throw usage(`${flagOf(misplaced)} is only for an operator.`, 'Leave it out, or name that role.');
    const given = cli.settings;
    if (cli.way === 'folder') {
      throw usage(
        `The store is the folder ${storeFolder(given)}, and IAM has no say over a folder.`,
        'Its file permissions decide who may use it. For a policy, give --bucket or --stack.',
      );
    }
    const request = { ...options, role, given, settings: await cli.deployed(), deployment: await cli.deployment() };
    const policy = await rolePolicy(cli.context, request);
    await cli.print(policy, () => toJson(policy, 2));
  },
});
