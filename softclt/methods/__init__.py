"""One LightningModule for each way of training an encoder."""
