# No weights or results are listed: none of these has been trained on its whole dataset.
Collections:
  - Name: ACW-HRNet
    README: docs/models.md
    Paper:
      Title: ACW-HRNet (Wang and Gu, 2025)
      URL: https://doi.org/10.16526/j.cnki.11-4762/tp.2025.11.009
  - Name: C3D-CBAM-LSTM
    README: docs/models.md
    Paper:
      Title: Dynamic gesture recognition based on an attention mechanism (Huang et al.)
Models:
  - Name: acw_hrnet18_coco_256x192
    In Collection: ACW-HRNet
    Config: configs/acw_hrnet18_coco_256x192.py
    Metadata:
      Training Data: COCO
  - Name: acw_hrnet18_coco_384x288
    In Collection: ACW-HRNet
    Config: configs/acw_hrnet18_coco_384x288.py
    Metadata:
      Training Data: COCO
  - Name: acw_hrnet18_mpii_256x256
    In Collection: ACW-HRNet
    Config: configs/acw_hrnet18_mpii_256x256.py
    Metadata:
      Training Data: MPII
  - Name: acw_hrnet30_coco_256x192
    In Collection: ACW-HRNet
    Config: configs/acw_hrnet30_coco_256x192.py
    Metadata:
      Training Data: COCO
  - Name: acw_hrnet30_coco_384x288
    In Collection: ACW-HRNet
    Config: configs/acw_hrnet30_coco_384x288.py
    Metadata:
      Training Data: COCO
  - Name: acw_hrnet30_mpii_256x256
    In Collection: ACW-HRNet
    Config: configs/acw_hrnet30_mpii_256x256.py
    Metadata:
      Training Data: MPII
  - Name: acw_hrnet18_coco_256x192_udp
    In Collection: ACW-HRNet
    Config: configs/acw_hrnet18_coco_256x192_udp.py
    Metadata:
      Training Data: COCO
  - Name: c3d_cbam_lstm_jester12
    In Collection: C3D-CBAM-LSTM
    Config: configs/c3d_cbam_lstm_jester12.py
    Metadata:
      Training Data: Jester
  - Name: c3d_cbam_lstm_jester27
    In Collection: C3D-CBAM-LSTM
    Config: configs/c3d_cbam_lstm_jester27.py
    Metadata:
      Training Data: Jester
  - Name: c3d_cbam_lstm_lite_jester12
    In Collection: C3D-CBAM-LSTM
    Config: configs/c3d_cbam_lstm_lite_jester12.py
    Metadata:
      Training Data: Jester
  - Name: c3d_cbam_lstm_lite_jester27
    In Collection: C3D-CBAM-LSTM
    Config: configs/c3d_cbam_lstm_lite_jester27.py
    Metadata:
      Training Data: Jester
