/** What a flag, a pod or a unit says of etcd's user. */
export interface Account {
  from: string;
  /** A name or a number. */
  user?: string;
  group?: string;
  /** The user is not root, even if it is not named. */
  isNotRoot?: boolean;
  /** etcd reaches its directories through the host's own folders, and not through a mount. */
  walksPath?: boolean;
}
