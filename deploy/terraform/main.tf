# Uploads and deploys what `npm run template` wrote. docs/guides/terraform.md describes it.

terraform {
  required_version = ">= 1.5"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

locals {
  manifest = jsondecode(file("${var.template_dir}/lifeboat-manifest.json"))
  main     = local.manifest.stacks[0]
  others   = { for stack in local.manifest.stacks : stack.name => stack if stack.name != local.main.name }

  # A folder for each deployment, so that destroying one leaves the zips of another.
  prefix = "${var.code_prefix}${local.main.name}/"

  # Every key holds its file's hash, because CloudFormation notices only a new name. A zip's name is its hash.
  keys = {
    for name, hash in local.manifest.files :
    name => endswith(name, ".zip") ? "${local.prefix}${name}" : "${local.prefix}${hash}.json"
  }
  files = { for name, key in local.keys : basename(key) => name }

  bucket_url = "https://${data.aws_s3_bucket.code.bucket_regional_domain_name}"

  # CloudFormation takes a list as text with commas.
  parameters = merge(
    { for name, value in var.parameters : name => join(",", flatten([value])) },
    { codeBucket = var.code_bucket, codePrefix = local.prefix },
  )
}

data "aws_s3_bucket" "code" {
  bucket = var.code_bucket
}

resource "aws_s3_object" "file" {
  for_each = local.files

  bucket = var.code_bucket
  key    = "${local.prefix}${each.key}"
  source = "${var.template_dir}/${each.value}"

  lifecycle {
    # An update that fails rolls back to the old zips, so they go only after the stacks have been updated.
    create_before_destroy = true

    # The key says what the object holds. Where the checkout lies does not matter.
    ignore_changes = [source]

    precondition {
      condition     = try(filesha256("${var.template_dir}/${each.value}"), "") == local.manifest.files[each.value]
      error_message = "${each.value} is missing or has been changed. Run `npm run template` again."
    }
    precondition {
      condition     = toset(keys(var.parameters)) == toset(local.manifest.parameters)
      error_message = "parameters must give exactly what `npm run template -- --parameters` left open: ${jsonencode(local.manifest.parameters)}."
    }
  }
}

# The store, and the cluster if there is only one.
resource "aws_cloudformation_stack" "main" {
  name         = local.main.name
  template_url = "${local.bucket_url}/${local.keys[local.main.template]}"
  parameters   = { for name in local.main.parameters : name => local.parameters[name] }
  capabilities = ["CAPABILITY_IAM"]
  iam_role_arn = var.iam_role_arn
  tags         = var.tags

  # The provider's 30 minutes leave little room for a first backup of up to 15, and a rollback after it.
  timeouts {
    create = "60m"
    update = "60m"
    delete = "60m"
  }

  depends_on = [aws_s3_object.file]
}

# A fleet's other stacks, which use the store.
resource "aws_cloudformation_stack" "others" {
  for_each = local.others

  name         = each.key
  template_url = "${local.bucket_url}/${local.keys[each.value.template]}"
  parameters   = { for name in each.value.parameters : name => local.parameters[name] }
  capabilities = ["CAPABILITY_IAM"]
  iam_role_arn = var.iam_role_arn
  tags         = var.tags

  timeouts {
    create = "60m"
    update = "60m"
    delete = "60m"
  }

  depends_on = [aws_s3_object.file, aws_cloudformation_stack.main]
}
