"""Makes a table bucket, the users and a role in MiniStack, and prints the ARNs and the users' keys."""
import json
import sys

import boto3

endpoint = json.load(sys.stdin)["endpoint"]
session = boto3.Session(aws_access_key_id="test", aws_secret_access_key="test", region_name="us-east-1")
iam = session.client("iam", endpoint_url=endpoint)


def policy(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def user(name, actions):
    iam.create_user(UserName=name)
    iam.put_user_policy(UserName=name, PolicyName="own", PolicyDocument=policy(Action=actions, Resource="*"))
    key = iam.create_access_key(UserName=name)["AccessKey"]
    return {"rest.access-key-id": key["AccessKeyId"], "rest.secret-access-key": key["SecretAccessKey"]}


reading = ["s3tables:Get*", "s3tables:List*", "s3:Get*"]
trust = policy(Action="sts:AssumeRole", Principal={"AWS": "*"})
role = iam.create_role(RoleName="reader", AssumeRolePolicyDocument=trust)["Role"]["Arn"]
iam.put_role_policy(RoleName="reader", PolicyName="own", PolicyDocument=policy(Action=reading, Resource="*"))

print(json.dumps({
    "bucket": session.client("s3tables", endpoint_url=endpoint).create_table_bucket(name="lake")["arn"],
    "role": role,
    "service": user("service", ["s3tables:GetTableBucket", "sts:AssumeRole"]),
    "alice": user("alice", ["s3tables:*", "s3:*"]),
    "bob": user("bob", reading),
}))
