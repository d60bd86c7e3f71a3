import json
import os

OPTIONS = json.loads(os.environ["CLADIST_PARAMS"])["_adapter"]
